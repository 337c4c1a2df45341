package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/state"
)

// collectVitals gives every node its series, however many there are, since an alert must name the node.
// It has no figure of a node that has ceased to report, which would pass for a present one.
func collectVitals(out chan<- prometheus.Metric, nodes []*state.Node, now time.Time) {
	ready, reporting, diskUsed, diskSize, etcdSize, etcdQuota, expiry := tally{}, tally{}, tally{}, tally{}, tally{}, tally{}, tally{}
	for _, node := range nodes {
		name, report := newLabels(node.Name), node.Vitals
		if ready.flag(name, isReady(node)); !isReady(node) || report == nil {
			continue
		}
		if reporting.flag(name, report.Current(now)); !report.Current(now) {
			continue
		}
		for _, disk := range report.Disks {
			key := newLabels(node.Name, disk.Path)
			diskUsed[key], diskSize[key] = disk.UsedBytes, disk.LimitBytes
		}
		if report.Etcd.LimitBytes > 0 {
			etcdSize[name], etcdQuota[name] = report.Etcd.UsedBytes, report.Etcd.LimitBytes
		}
		if !report.CertificatesExpire.IsZero() {
			expiry[name] = report.CertificatesExpire.Unix()
		}
	}
	ready.emitAll(out, "raftup_node_ready", "Whether a node is Ready.", "node")
	reporting.emitAll(out, "raftup_node_vitals_up", "Whether a Ready node of raftup has reported its vitals lately.", "node")
	diskUsed.emitAll(out, "raftup_node_disk_used_bytes", "What is taken of a node's disk.", "node", "path")
	diskSize.emitAll(out, "raftup_node_disk_size_bytes", "A node's disk, less what is kept for root.", "node", "path")
	etcdSize.emitAll(out, "raftup_etcd_size_bytes", "What counts against the quota of a member of etcd.", "node")
	etcdQuota.emitAll(out, "raftup_etcd_quota_bytes", "The size at which a member of etcd refuses writes.", "node")
	expiry.emitAll(out, "raftup_node_certificate_expiry_timestamp_seconds", "When the first of a node's certificates expires.", "node")
}

func isReady(node *state.Node) bool {
	return slices.ContainsFunc(node.Conditions, func(condition state.Condition) bool {
		return condition.Type == string(corev1.NodeReady) && condition.Status == corev1.ConditionTrue
	})
}
