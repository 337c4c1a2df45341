package cluster

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/state/vitals"
)

// backupOverdue allows for one day that was missed.
const backupOverdue = 48 * time.Hour

// backupWarnings tell when the daily backups have stopped. The keeper made its last at own, and they are due since a time.
func backupWarnings(own, dueSince, now time.Time, nodes []corev1.Node) []string {
	last := own
	for _, node := range nodes {
		if report := vitals.Parse(node.Annotations[vitals.Annotation]); report != nil && report.BackedUp.After(last) {
			last = report.BackedUp
		}
	}
	if now.Sub(last) < backupOverdue || now.Sub(dueSince) < time.Hour {
		return nil
	}
	since := "yet"
	if !last.IsZero() {
		since = "since " + last.Local().Format(time.DateOnly)
	}
	return []string{fmt.Sprintf("no daily backup has been made %s: `raftup backup save FILE` makes one, or says why it cannot", since)}
}

// backupsDueSince is the later of the keeper's start and the last node's arrival.
func backupsDueSince(nodes []corev1.Node, keeperStarted time.Time) time.Time {
	since := keeperStarted
	for _, node := range nodes {
		if node.CreationTimestamp.After(since) {
			since = node.CreationTimestamp.Time
		}
	}
	return since
}
