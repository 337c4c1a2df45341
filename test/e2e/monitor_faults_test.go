package e2e

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
)

// unreliableAPI passes requests on to an API server, unless it is down.
type unreliableAPI struct {
	*httptest.Server
	kubeconfig string
	down       atomic.Bool
	// expire answers the next attempt to resume the watch on pods as a server does that has compacted its log.
	expire atomic.Bool
}

func newUnreliableAPI(t *testing.T, api *rest.Config) *unreliableAPI {
	target, err := url.Parse(api.Host)
	harness.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(api)
	harness.Must(t, err)
	u := &unreliableAPI{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	u.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case u.down.Load():
			http.Error(w, "down for the test", http.StatusServiceUnavailable)
		case strings.HasSuffix(r.URL.Path, "/pods") && r.URL.Query().Has("watch") && u.expire.Swap(false):
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(u.Close)
	harness.Must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"prod": {Server: u.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"prod": {Cluster: "prod"}},
		CurrentContext: "prod",
	}, u.kubeconfig))
	return u
}

// awaitSilences waits until a history has just these sources as silent.
func awaitSilences(t *testing.T, file string, want ...state.Kind) (silences []history.Silence) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("the silent sources to be ", want), func() error {
		reader, err := history.OpenReader(t.Context(), file)
		if err != nil {
			return err
		}
		defer reader.Close()
		err = reader.Read(t.Context(), func(view *history.View) { silences = view.Silences() })
		if err == nil && !slices.EqualFunc(silences, want, func(silence history.Silence, kind state.Kind) bool { return silence.Source == kind }) {
			err = fmt.Errorf("they are %v", silences)
		}
		return err
	})
	return silences
}

var kubernetesSources = []state.Kind{state.KindPod, state.KindNode, state.KindVolume, state.KindEvent}

func TestMonitorRidesOutOutagesAndKills(t *testing.T) {
	t.Parallel()
	// Without streamed lists, the monitor asks as it must ask an older server.
	for _, streamed := range []bool{true, false} {
		t.Run(fmt.Sprint("streamed lists ", streamed), func(t *testing.T) {
			t.Parallel()
			rideOutOutagesAndKills(t, streamed)
		})
	}
}

func rideOutOutagesAndKills(t *testing.T, streamed bool) {
	cluster := harness.Shared(t)
	namespace, api, history := cluster.Namespace(t), newUnreliableAPI(t, cluster.REST), filepath.Join(t.TempDir(), "history.db")
	listen := "127.0.0.1:" + harness.FreePort(t)
	awaitQuery := startPrometheus(t, listen)
	command := func() *exec.Cmd {
		cmd := harness.Command("monitor", "--kubeconfig", api.kubeconfig, "--namespace", namespace, "--history", history, "--no-slurm",
			"--sink=stdout,prometheus", "--sink-opt=listen="+listen)
		cmd.Env = append(cmd.Environ(), fmt.Sprint("KUBE_FEATURE_WatchListClient=", streamed))
		return cmd
	}
	// No scheduler takes these pods, so nothing happens to them but what the test does.
	create := func(name string) {
		pod := harness.Pod(namespace, name, "", harness.Idle)
		pod.Spec.SchedulerName = "nobody"
		cluster.CreatePod(t, pod)
	}
	remove := func(name string) {
		harness.Must(t, cluster.Client.CoreV1().Pods(namespace).Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	awaitTimeline := func(name string, want ...string) {
		t.Helper()
		harness.Eventually(t, "the timeline of "+name, func() error {
			result := harness.Raftup("why", "pod", name, "--history", history, "-o", "json")
			if result.Code != 0 {
				return result.Err()
			}
			var got []string
			for _, step := range harness.DecodeJSON[why.Answer](t, result).Timeline {
				got = append(got, step.Text)
			}
			if !slices.Equal(got, want) {
				return fmt.Errorf("it is %q, not %q", got, want)
			}
			return nil
		})
	}
	for _, name := range []string{"stays", "goes-in-outage", "goes-while-killed"} {
		create(name)
	}
	monitor := harness.StartBackground(t, command())
	awaitPodRow(t, monitor, "stays", row.Interval)
	harness.Run(command()).Fails(t, "another monitor is writing")

	awaitTimeline("stays", "created")
	awaitSilences(t, history)
	awaitQuery(`raftup_node_ready and on () absent(ALERTS{alertname="RaftupSourceSilent"})`)
	api.down.Store(true)
	api.CloseClientConnections()
	harness.Eventually(t, "word of the outage", func() error { return harness.Contains(monitor.Log(), "source=pod") })
	for _, silence := range awaitSilences(t, history, kubernetesSources...) {
		if !strings.Contains(silence.Failure, "unable to handle the request") {
			t.Errorf("the history has %+v", silence)
		}
	}
	awaitQuery(`ALERTS{alertname="RaftupSourceSilent", source="node"} and on () absent(raftup_node_ready)`)
	remove("goes-in-outage")
	create("comes-in-outage")
	api.expire.Store(true)
	api.down.Store(false)
	awaitPodRow(t, monitor, "goes-in-outage", row.Removal)
	awaitPodRow(t, monitor, "comes-in-outage", row.Change)
	awaitTimeline("goes-in-outage", "created", "deleted")
	harness.Eventually(t, "the watch to expire", func() error { return harness.Contains(fmt.Sprint(api.expire.Load()), "false") })
	create("comes-after-expiry")
	awaitTimeline("comes-after-expiry", "created")
	awaitSilences(t, history)

	if err := monitor.Stop(syscall.SIGKILL); !strings.Contains(fmt.Sprint(err), "killed") {
		t.Fatalf("the monitor had ended by itself: %v", err)
	}
	awaitQuery(`ALERTS{alertname="RaftupMonitorGone", job="raftup"}`)
	remove("goes-while-killed")
	harness.StartBackground(t, command())
	awaitTimeline("goes-while-killed", "created", "deleted")
	awaitTimeline("goes-in-outage", "created", "deleted")
	awaitTimeline("comes-in-outage", "created")
	awaitTimeline("stays", "created")
}

func TestMonitorNamesAMissingPermission(t *testing.T) {
	t.Parallel()
	cluster := harness.Shared(t)
	namespace, kubeconfig := cluster.Namespace(t), filepath.Join(t.TempDir(), "kubeconfig")
	config, err := clientcmd.LoadFromFile(cluster.Folder.Kubeconfig())
	harness.Must(t, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = "analyst"
	}
	harness.Must(t, clientcmd.WriteToFile(*config, kubeconfig))
	once := []string{"monitor", "--once", "--no-slurm", "--kubeconfig", kubeconfig, "--namespace", namespace}
	harness.Raftup(once...).Fails(t, "error: missing permission to", " pods: grant list and watch")

	cluster.CreatePod(t, harness.Pod(namespace, "visible", "", harness.Idle))
	cluster.Kubectl("create", "role", "pods", "--verb=list,watch", "--resource=pods", "--namespace", namespace).OK(t)
	cluster.Kubectl("create", "rolebinding", "pods", "--role=pods", "--user=analyst", "--namespace", namespace).OK(t)
	harness.Eventually(t, "rows of pods, and a word on nodes", func() error {
		result := harness.Raftup(once...)
		return errors.Join(result.Err(), harness.Contains(result.Stdout, `"name":"visible"`), harness.Contains(result.Stderr, " nodes: grant list and watch"))
	})
}
