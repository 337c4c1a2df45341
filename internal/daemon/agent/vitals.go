package agent

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/database"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/state/vitals"
)

// vitalsInterval also passes before the first measurement, which so takes nothing from the node's start.
const vitalsInterval = 15 * time.Second

// reportVitals keeps the node's vitals in its Node, where any monitor finds them.
func (a *agent) reportVitals(ctx context.Context) error {
	api, err := corev1client.NewForConfig(a.node.REST(identity.ForKubelet))
	if err != nil {
		return err
	}
	written, failing := new(vitals.Report), false
	for ticker := time.Tick(vitalsInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker:
		}
		report := a.measureVitals(ctx)
		if !report.Outdates(written) {
			continue
		}
		if err = writeVitals(ctx, api.Nodes(), a.node.Name, report); err == nil {
			written = report
		} else if !failing && ctx.Err() == nil {
			slog.Warn("cannot report the node's vitals, and keeps trying", "error", err)
		}
		failing = err != nil
	}
}

func (a *agent) measureVitals(ctx context.Context) *vitals.Report {
	report := &vitals.Report{FormatVersion: vitals.Format, Measured: time.Now().UTC().Truncate(time.Second)}
	folders := []string{nodefs.StateDir, nodefs.KubeletDir, nodefs.ContainerdDir, nodefs.EtcdDir, nodefs.VolumesDir}
	report.Disks = vitals.MeasureDisks(append(folders, a.node.VolumeDirs...)...)
	purposes := identity.NodePurposes
	if a.node.Role == spec.ControlPlane {
		if purposes = identity.AllPurposes(); a.node.Replicated {
			purposes = slices.Concat(purposes, identity.EtcdPurposes)
		}
		report.BackedUp = backup.Daily.Newest(database.Folder).UTC().Truncate(time.Second)
		ctx, cancel := context.WithTimeout(ctx, vitalsInterval)
		defer cancel()
		if etcd, err := database.Inspect(ctx); err == nil {
			report.Etcd = vitals.Room{UsedBytes: etcd.SizeBytes, LimitBytes: etcd.QuotaBytes}
		}
	}
	_, report.CertificatesExpire = component.Credentials.Check(purposes, report.Measured)
	return report
}

// writeVitals merges, since applying would make a Node that has been deleted.
func writeVitals(ctx context.Context, nodes corev1client.NodeInterface, name string, report *vitals.Report) error {
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(corev1apply.Node(name).WithAnnotations(map[string]string{vitals.Annotation: string(text)}))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, vitalsInterval)
	defer cancel()
	_, err = nodes.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
