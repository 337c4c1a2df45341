package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	logspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/test/harness"
)

// monitorRows reads the whole lines of a monitor's output.
func monitorRows(t *testing.T, output string) (rows []row.Payload) {
	t.Helper()
	if !strings.HasSuffix(output, "}}") {
		output = output[:strings.LastIndexByte(output, '\n')+1]
	}
	for payload, err := range (row.Chunk{Lines: []byte(output)}).Decode() {
		harness.Must(t, err)
		rows = append(rows, payload)
	}
	return rows
}

func awaitPodRow(t *testing.T, monitor *harness.Background, name string, trigger row.Trigger) (found *row.Pod) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("a ", trigger, " row of ", name), func() error {
		for _, payload := range monitorRows(t, monitor.Printed()) {
			if found = payload.Pod; found != nil && found.Name == name && payload.Trigger == trigger {
				return nil
			}
		}
		return errors.New("there is none")
	})
	return found
}

// otlpReceiver keeps the bodies of the log records that it gets.
type otlpReceiver struct {
	mutex  sync.Mutex
	bodies []any
}

func (o *otlpReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request logspb.ExportLogsServiceRequest
	data, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/logs" || proto.Unmarshal(data, &request) != nil {
		http.Error(w, "not OTLP logs", http.StatusBadRequest)
		return
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, resource := range request.GetResourceLogs() {
		for _, scope := range resource.GetScopeLogs() {
			for _, record := range scope.GetLogRecords() {
				o.bodies = append(o.bodies, otlpAsJSON(record.GetBody()))
			}
		}
	}
}

func otlpAsJSON(value *commonpb.AnyValue) any {
	switch value := value.GetValue().(type) {
	case *commonpb.AnyValue_StringValue:
		return value.StringValue
	case *commonpb.AnyValue_IntValue:
		return float64(value.IntValue)
	case *commonpb.AnyValue_BoolValue:
		return value.BoolValue
	case *commonpb.AnyValue_KvlistValue:
		fields := map[string]any{}
		for _, field := range value.KvlistValue.GetValues() {
			fields[field.GetKey()] = otlpAsJSON(field.GetValue())
		}
		return fields
	}
	return nil
}

// startPrometheus scrapes a target with the shipped alerts, and returns a function that waits until a query has a result.
func startPrometheus(t *testing.T, target string) (await func(query string)) {
	dir, address := t.TempDir(), "127.0.0.1:"+harness.FreePort(t)
	config := fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [alerts.yaml],
  scrape_configs: [{job_name: raftup, static_configs: [{targets: [%q]}]}]}`, target)
	harness.Must(t, os.WriteFile(dir+"/alerts.yaml", []byte(harness.Raftup("monitor", "alerts").OK(t)), 0o600))
	harness.Must(t, os.WriteFile(dir+"/config.yaml", []byte(config), 0o600))
	harness.StartBackground(t, exec.Command("prometheus", "--config.file="+dir+"/config.yaml", "--storage.tsdb.path="+dir+"/data", "--web.listen-address="+address))
	return func(query string) {
		t.Helper()
		harness.Eventually(t, query, func() error {
			response, err := http.PostForm("http://"+address+"/api/v1/query", url.Values{"query": {query}})
			if err != nil {
				return err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			return errors.Join(err, harness.Contains(string(body), `"value":`))
		})
	}
}

func TestMonitorFeedsEverySink(t *testing.T) {
	t.Parallel()
	cluster := harness.Shared(t)
	namespace, dir, listen := cluster.Namespace(t), t.TempDir(), "127.0.0.1:"+harness.FreePort(t)
	receiver := new(otlpReceiver)
	server := httptest.NewServer(receiver)
	t.Cleanup(server.Close)
	awaitQuery := startPrometheus(t, listen)
	cluster.RunPod(t, harness.Pod(namespace, "steady", "worker-1", harness.Idle))
	// No second snapshot comes, so all that follows is seen by watching.
	cmd := cluster.Command("monitor", "--namespace", namespace, "--interval=1h", "--chunk-size=2k", "--sink=stdout,file,otlp,prometheus",
		"--sink-opt=file_path="+dir+"/rows.jsonl", "--sink-opt=otel_endpoint="+server.URL, "--sink-opt=listen="+listen)
	cmd.Env = append(cmd.Env, "PATH=", "XDG_STATE_HOME="+dir)
	monitor := harness.StartBackground(t, cmd)
	awaitPodRow(t, monitor, "steady", row.Interval)

	brief := harness.Pod(namespace, "brief", "worker-1", "exit 3")
	brief.Spec.RestartPolicy = corev1.RestartPolicyNever
	cluster.AwaitPod(t, cluster.CreatePod(t, brief), harness.Ended)
	cluster.Kubectl("delete", "pod", "brief", "--namespace", namespace).OK(t)
	if last := awaitPodRow(t, monitor, "brief", row.Removal); last.ExitCode == nil || *last.ExitCode != 3 || last.Phase != "Failed" {
		t.Errorf("the pod's last row is %+v", last)
	}
	awaitQuery(fmt.Sprintf(`raftup_pods{namespace=%q,phase="Running"} == 1`, namespace))
	awaitQuery(`raftup_container_exits_total{reason="Error"} == 1`)
	awaitQuery(`raftup_node_conditions{condition="Ready",status="True"} >= 3`)
	harness.Must(t, monitor.Stop(syscall.SIGTERM))

	var printed []any
	for line := range strings.Lines(monitor.Printed()) {
		var payload any
		harness.Must(t, json.Unmarshal([]byte(line), &payload))
		printed = append(printed, payload)
	}
	if server.Close(); !reflect.DeepEqual(receiver.bodies, printed) {
		t.Errorf("the OTLP receiver got\n%v\nwhile stdout got\n%v", receiver.bodies, printed)
	}
	if file, err := os.ReadFile(dir + "/rows.jsonl"); err != nil || string(file) != monitor.Printed() {
		t.Errorf("the file differs from stdout (%v):\n%s", err, file)
	}
	if strings.Count(monitor.Log(), "found no Slurm") != 1 {
		t.Errorf("the log is\n%s", monitor.Log())
	}
	ask := cluster.Command("why", "pod", "brief")
	ask.Env = append(ask.Env, "XDG_STATE_HOME="+dir)
	harness.Must(t, harness.Contains(harness.Run(ask).OK(t), "failed because its container main exited with code 3 on worker-1"))
}

func TestMonitorOutlivesADeadSink(t *testing.T) {
	t.Parallel()
	result := harness.Shared(t).Raftup("monitor", "--once", "--no-slurm", "--retries=1", "--sink=otlp", "--sink=stdout",
		"--sink-opt=otel_endpoint=http://127.0.0.1:"+harness.FreePort(t))
	rows := monitorRows(t, result.Stdout)
	result.Fails(t, "connection refused", fmt.Sprint(len(rows), " rows did not reach the otlp sink"))
	if !slices.ContainsFunc(rows, func(r row.Payload) bool { return r.NodeCondition != nil && r.NodeCondition.Name == "worker-2" }) {
		t.Errorf("stdout got %s", result.Stdout)
	}
}

func TestChartDeploysTheMonitor(t *testing.T) {
	t.Parallel()
	cluster := harness.Shared(t)
	namespace := cluster.Namespace(t)
	manifest := harness.Run(exec.Command(filepath.Join(harness.Root(), "bin", "helm"), "template", "raftup", filepath.Join(harness.Root(), "deploy", "chart"),
		"--namespace", namespace, "--show-only", "templates/monitor.yaml",
		"--set", "monitor.enabled=true,nodeExecutable=true,image.repository=raftup.local/pause,image.tag=1")).OK(t)
	cluster.Apply(namespace, manifest).OK(t)
	t.Cleanup(func() { cluster.Kubectl("delete", "clusterrole,clusterrolebinding", namespace+":raftup-monitor").OK(t) })
	harness.Eventually(t, "metrics through the Service", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience/4)
		defer cancel()
		metrics, err := cluster.Client.CoreV1().Services(namespace).ProxyGet("http", "raftup-monitor", "metrics", "metrics", nil).DoRaw(ctx)
		for _, source := range []string{"pod", "node", "event", "volume"} {
			err = errors.Join(err, harness.Contains(string(metrics), fmt.Sprintf("raftup_monitor_source_up{source=%q} 1", source)))
		}
		return errors.Join(err, harness.Contains(string(metrics), `raftup_etcd_size_bytes{node="control-plane"}`),
			harness.Contains(string(metrics), `raftup_node_disk_used_bytes{node="worker-1"`), harness.Contains(string(metrics), `{certificate="authority"}`))
	})
	harness.Eventually(t, "why in the pod", func() error {
		result := cluster.Kubectl("exec", "--namespace", namespace, "deploy/raftup-monitor", "--", "/opt/raftup/bin/raftup", "why", "node", "worker-1")
		return errors.Join(result.Err(), harness.Contains(result.Stdout, "Ready=True"))
	})
}
