package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

// startAlerts does as docs/monitoring.md says for a rack, and returns once all is quiet. It takes more flags for the monitor.
func (r *trio) startAlerts(t *testing.T, flags ...string) (await func(query string)) {
	kubeconfig, listen := filepath.Join(t.TempDir(), "monitor.kubeconfig"), "127.0.0.1:"+harness.FreePort(t)
	r.Kubectl("create", "clusterrole", "monitor", "--verb", "list,watch", "--resource", "pods,nodes,events,persistentvolumeclaims").OK(t)
	harness.Must(t, os.WriteFile(kubeconfig, []byte(r.Raftup("user", "add", "monitor", "--role", "monitor", "--expires", "365d").OK(t)), 0o600))
	harness.StartBackground(t, harness.Command(append([]string{"monitor", "--kubeconfig", kubeconfig, "--no-slurm", "--sink=prometheus", "--sink-opt=listen=" + listen}, flags...)...))
	await = startPrometheus(t, listen)
	await(`count(raftup_monitor_source_up == 1) == 4 and count(raftup_node_vitals_up == 1) == 3`)
	await(`count(0 < raftup_etcd_size_bytes < raftup_etcd_quota_bytes) == 3 and count(count by (node) (0 < raftup_node_disk_used_bytes < raftup_node_disk_size_bytes)) == 3`)
	status := harness.DecodeJSON[cluster.Status](t, r.Raftup("status", "-o", "json"))
	await(fmt.Sprint("min(raftup_etcd_quota_bytes) == ", status.Database.QuotaBytes))
	for _, node := range status.Nodes {
		await(fmt.Sprintf("abs(raftup_node_certificate_expiry_timestamp_seconds{node=%q} - %d) < 3600", node.Name, node.CertificatesExpire.Unix()))
	}
	// The machines share the disk of the computer that runs the test, which may well be that full.
	await(`absent(ALERTS{alertname!="RaftupDiskFilling"})`)
	return await
}

// others are the machines that do not hold the API's address.
func (r *trio) others(t *testing.T) []string {
	holder := r.holder(t).Name
	return slices.DeleteFunc(slices.Clone(trioNames), func(name string) bool { return name == holder })
}

func (r *trio) alertOnALostNode(t *testing.T) {
	receiver := httptest.NewServer(new(otlpReceiver))
	t.Cleanup(receiver.Close)
	await := r.startAlerts(t, "--no-history", "--sink=otlp", "--sink-opt=otel_endpoint="+receiver.URL)
	lost := r.others(t)[0]
	receiver.Close()
	r.machines[lost].Unplug(t)
	defer r.machines[lost].Plug(t)
	await(fmt.Sprintf(`ALERTS{alertname="RaftupNodeLost", node=%q} and on () count(ALERTS{alertname="RaftupNodeLost"}) == 1`, lost))
	await(fmt.Sprintf(`absent(raftup_etcd_size_bytes{node=%q}) and on () count(raftup_etcd_size_bytes) == 2`, lost))
	await(`ALERTS{alertname="RaftupRowsLost", sink="otlp", alertstate="firing"}`)
	names := regexp.MustCompile(`raftup_\w+`).FindAllString(harness.Raftup("monitor", "alerts").OK(t), -1)
	if len(names) == 0 {
		t.Error("the rules name no series")
	}
	for _, name := range names {
		await(name)
	}
}

// Without a quorum nobody marks a node as lost, and the last news must not pass for the present.
func TestLongALostQuorumRaisesAnAlert(t *testing.T) {
	r, historyFile := createTrio(t), filepath.Join(t.TempDir(), "history.db")
	await := r.startAlerts(t, "--history", historyFile)
	awaitSilences(t, historyFile)
	cut := time.Now()
	for _, name := range r.others(t) {
		r.machines[name].Unplug(t)
	}
	await(`ALERTS{alertname="RaftupSourceSilent", source="node"} and on () absent(raftup_node_ready) and on () absent(raftup_etcd_size_bytes)`)
	t.Logf("the loss showed after %s", time.Since(cut).Round(time.Second))
	if silence := awaitSilences(t, historyFile, kubernetesSources...)[0]; silence.Since.Before(cut.Add(-time.Minute)) {
		t.Errorf("the history has %+v", silence)
	}
}
