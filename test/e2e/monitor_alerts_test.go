package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

// raiseAlerts sets the alerts up as docs/monitoring.md says, and then loses one control plane after another.
func (r *trio) raiseAlerts(t *testing.T) {
	dir, listen := t.TempDir(), "127.0.0.1:"+harness.FreePort(t)
	kubeconfig, historyFile := filepath.Join(dir, "monitor.kubeconfig"), filepath.Join(dir, "history.db")
	r.Kubectl("create", "clusterrole", "monitor", "--verb", "list,watch", "--resource", "pods,nodes,events,persistentvolumeclaims").OK(t)
	harness.Must(t, os.WriteFile(kubeconfig, []byte(r.Raftup("user", "add", "monitor", "--role", "monitor", "--expires", "365d").OK(t)), 0o600))
	receiver := httptest.NewServer(new(otlpReceiver))
	t.Cleanup(receiver.Close)
	monitor := harness.StartBackground(t, harness.Command("monitor", "--kubeconfig", kubeconfig, "--sink=prometheus,otlp", "--no-slurm",
		"--history", historyFile, "--sink-opt=listen="+listen, "--sink-opt=otel_endpoint="+receiver.URL))
	await := startPrometheus(t, listen)

	await(`count(raftup_monitor_source_up == 1) == 4 and count(raftup_node_vitals_up == 1) == 3`)
	await(`count(0 < raftup_etcd_size_bytes < raftup_etcd_quota_bytes) == 3 and count(count by (node) (0 < raftup_node_disk_used_bytes < raftup_node_disk_size_bytes)) == 3`)
	status := harness.DecodeJSON[cluster.Status](t, r.Raftup("status", "-o", "json"))
	await(fmt.Sprint("min(raftup_etcd_quota_bytes) == ", status.Database.QuotaBytes))
	for _, node := range status.Nodes {
		await(fmt.Sprintf("abs(raftup_node_certificate_expiry_timestamp_seconds{node=%q} - %d) < 3600", node.Name, node.CertificatesExpire.Unix()))
	}
	// The machines share the disk of the computer that runs the test, which may well be that full.
	await(`absent(ALERTS{alertname!="RaftupDiskFilling"})`)

	// The monitor stays connected to the one that is left, whose API server must not pass old news off as new.
	holder := r.holder(t).Name
	others := slices.DeleteFunc(slices.Clone(trioNames), func(name string) bool { return name == holder })
	began := time.Now()
	receiver.Close()
	r.machines[others[0]].Unplug(t)
	defer r.machines[others[0]].Plug(t)
	await(fmt.Sprintf(`ALERTS{alertname="RaftupNodeLost", node=%q} and on () count(ALERTS{alertname="RaftupNodeLost"}) == 1`, others[0]))
	t.Logf("the loss of %s showed after %s", others[0], time.Since(began).Round(time.Second))
	await(fmt.Sprintf(`absent(raftup_etcd_size_bytes{node=%q}) and on () count(raftup_etcd_size_bytes) == 2`, others[0]))
	await(`ALERTS{alertname="RaftupRowsLost", sink="otlp", alertstate="firing"}`)
	names := regexp.MustCompile(`raftup_\w+`).FindAllString(harness.Raftup("monitor", "alerts").OK(t), -1)
	if len(names) == 0 {
		t.Error("the rules name no series")
	}
	for _, name := range names {
		await(name)
	}

	awaitSilences(t, historyFile)
	cut := time.Now()
	r.machines[others[1]].Unplug(t)
	defer r.machines[others[1]].Plug(t)
	await(`ALERTS{alertname="RaftupSourceSilent", source="node"} and on () absent(raftup_node_ready) and on () absent(raftup_etcd_size_bytes)`)
	t.Logf("the loss of the quorum showed after %s", time.Since(cut).Round(time.Second))
	if silence := awaitSilences(t, historyFile, kubernetesSources...)[0]; silence.Since.Before(began.Truncate(time.Second)) {
		t.Errorf("the history has %+v", silence)
	}
	harness.Must(t, monitor.Stop(syscall.SIGTERM))
	await(`ALERTS{alertname="RaftupMonitorGone", job="raftup"}`)
}
