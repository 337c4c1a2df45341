package metrics

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/state/vitals"
)

// scrape returns the lines of the series that hold a text.
func scrape(t *testing.T, status Status, holding string) (series []string) {
	t.Helper()
	status.Slurm = new(state.Slurm)
	response := httptest.NewRecorder()
	NewExporter(func() Status { return status }).Handler().ServeHTTP(response, httptest.NewRequest("GET", "/metrics", nil))
	if response.Code != 200 {
		t.Fatal(response.Body)
	}
	return slices.DeleteFunc(strings.Split(response.Body.String(), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "#") || !strings.Contains(line, holding)
	})
}

func nodeWith(name string, ready corev1.ConditionStatus, age time.Duration) *state.Node {
	disk := vitals.Disk{Path: "/data", Room: vitals.Room{UsedBytes: 1, LimitBytes: 2}}
	return &state.Node{Name: name, Conditions: []state.Condition{{Type: "Ready", Status: ready}}, Vitals: &vitals.Report{
		Measured: time.Now().Add(-age), Disks: []vitals.Disk{disk, disk}, Etcd: vitals.Room{UsedBytes: 3, LimitBytes: 4}, CertificatesExpire: time.Unix(5, 0),
	}}
}

func TestOnlyPresentVitalsAreServed(t *testing.T) {
	foreign, unmeasured := nodeWith("n", "True", 0), nodeWith("n", "True", 0)
	foreign.Vitals, unmeasured.Vitals = nil, &vitals.Report{Measured: time.Now()}
	const ready, up, down = `raftup_node_ready{node="n"} 1`, `raftup_node_vitals_up{node="n"} 1`, `raftup_node_vitals_up{node="n"} 0`
	for name, test := range map[string]struct {
		node *state.Node
		want []string
	}{
		"well": {nodeWith("n", "True", 10*time.Minute), []string{
			`raftup_etcd_quota_bytes{node="n"} 4`, `raftup_etcd_size_bytes{node="n"} 3`, `raftup_node_certificate_expiry_timestamp_seconds{node="n"} 5`,
			`raftup_node_disk_size_bytes{node="n",path="/data"} 2`, `raftup_node_disk_used_bytes{node="n",path="/data"} 1`, ready, up,
		}},
		"silent":           {nodeWith("n", "True", 12*time.Minute), []string{ready, down}},
		"its clock is off": {nodeWith("n", "True", -time.Hour), []string{ready, down}},
		"lost":             {nodeWith("n", "Unknown", 0), []string{`raftup_node_ready{node="n"} 0`, `raftup_node_trouble{condition="Ready",node="n",status="Unknown"} 1`}},
		"not raftup's":     {foreign, []string{ready}},
		"nothing measured": {unmeasured, []string{ready, up}},
	} {
		if got := scrape(t, Status{Snapshot: state.Snapshot{Nodes: []*state.Node{test.node}}}, `node="n"`); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestEveryNodeKeepsItsOwnSeries(t *testing.T) {
	var status Status
	for index := range 2 * MaxSeries {
		status.Nodes = append(status.Nodes, nodeWith(fmt.Sprint("n", index), "True", 0))
	}
	for _, name := range []string{"raftup_node_ready", "raftup_node_disk_used_bytes"} {
		if count := len(scrape(t, status, name)); count != len(status.Nodes) {
			t.Errorf("%s has %d series", name, count)
		}
	}
}

func TestTheMonitorsCertificates(t *testing.T) {
	began, file := time.Unix(0, 0), filepath.Join(t.TempDir(), "client.crt")
	var bundle []byte
	var authority *pki.Authority
	for _, made := range []time.Time{began, began.Add(time.Hour)} {
		var err error
		if authority, err = pki.EnsureAuthority(filepath.Join(t.TempDir(), "ca.pem"), "lab", made); err != nil {
			t.Fatal(err)
		}
		bundle = append(bundle, authority.PEM()...)
	}
	const name = "raftup_monitor_certificate_expiry_timestamp_seconds"
	status := Status{Credentials: rest.TLSClientConfig{CAData: bundle, CertFile: file}}
	// The file is renewed between the scrapes.
	for _, lifetime := range []time.Duration{time.Hour, 2 * time.Hour} {
		pair, err := authority.Issue(pki.Subject{User: "monitor"}, began, lifetime)
		if err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(file, pair.Certificate, 0o600); err != nil {
			t.Fatal(err)
		}
		want := []string{
			fmt.Sprintf(`%s{certificate="authority"} %g`, name, float64(authority.Certificate.NotAfter.Unix())),
			fmt.Sprintf(`%s{certificate="client"} %g`, name, lifetime.Seconds()),
		}
		if got := scrape(t, status, name); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := scrape(t, Status{}, name); len(got) > 0 {
		t.Errorf("without certificates, got %q", got)
	}
}
