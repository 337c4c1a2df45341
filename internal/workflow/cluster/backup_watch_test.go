package cluster

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/state/vitals"
)

func TestStatusWarnsWhenBackupsHaveStopped(t *testing.T) {
	now := time.Now()
	ago := func(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }
	for name, c := range map[string]struct {
		own, onMachine, due time.Time
		warned              bool
	}{
		"made yesterday":       {own: ago(30), due: ago(500)},
		"made by a machine":    {own: ago(400), onMachine: ago(3), due: ago(500)},
		"just started":         {own: ago(400), due: now},
		"stopped days ago":     {own: ago(400), onMachine: ago(60), due: ago(500), warned: true},
		"never made, and late": {due: ago(2), warned: true},
	} {
		report := fmt.Sprintf(`{"formatVersion": 1, "backedUp": %q}`, c.onMachine.Format(time.RFC3339))
		nodes := []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{vitals.Annotation: report}}}}
		if got := backupWarnings(c.own, c.due, now, nodes); (len(got) > 0) != c.warned {
			t.Errorf("%s: %q", name, got)
		}
	}
}
