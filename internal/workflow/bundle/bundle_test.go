package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestRedact(t *testing.T) {
	r := newRedactor()
	r.learn([][]byte{[]byte("hunter2\n"), []byte("hunter2-longer"), []byte("true")})
	for text, want := range map[string]string{
		"a -----BEGIN EC PRIVATE KEY-----\n12:00 abc\n-----END EC PRIVATE KEY----- b": "a REDACTED b",
		"-----BEGIN PRIVATE KEY-----\nabc\ncut":                                       "REDACTED",
		"got eyJhbGciOiJFUzI1.eyJzdWIiOiJhIn0.c2ln.":                                  "got REDACTED.",
		"tls.key: LS0tLS1CRUdJTiBQUklWQVRF":                                           "tls.key: REDACTED",
		"Authorization: Basic dXNlcjpwYXNz, Bearer abcdefghi":                         "Authorization: Basic REDACTED, Bearer REDACTED",
		"proxy http://me:p@ss@proxy:3128/ a@b":                                        "proxy http://REDACTED@proxy:3128/ a@b",
		"GET /blob?X-Amz-Signature=abc&x=1":                                           "GET /blob?X-Amz-Signature=REDACTED&x=1",
		`["--auth-token=abc", "--token-auth-file=/a"]`:                                `["--auth-token=REDACTED", "--token-auth-file=/a"]`,
		`{"password": "abc", "log": "{\"apiKey\":\"abc\"}"}`:                          `{"password": "REDACTED", "log": "{\"apiKey\":\"REDACTED\"}"}`,
		"hunter2 aHVudGVyMgo= hunter2-longer true":                                    "REDACTED REDACTED REDACTED true",
		"pull pause@sha256:abc from https://a.io/v2/":                                 "pull pause@sha256:abc from https://a.io/v2/",
	} {
		if got := string(r.redact([]byte(text))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestStrip(t *testing.T) {
	var pod map[string]any
	must(t, yaml.Unmarshal([]byte(`
metadata: {annotations: {note: private}, managedFields: [private]}
spec:
  containers:
  - image: shop
    args: [private]
    env: [{name: KEY, value: private}]
    livenessProbe: {exec: {command: [private]}, httpGet: {httpHeaders: [{name: a, value: private}]}}
status: {containerStatuses: [{lastState: {terminated: {exitCode: 1, reason: Error, message: private}}}]}
event: {reason: Unhealthy, message: "Readiness probe failed: private"}`), &pod))
	strip(pod, false)
	text, err := yaml.Marshal(pod)
	if err != nil || bytes.Contains(text, []byte("private")) || !bytes.Contains(text, []byte("name: KEY")) || !bytes.Contains(text, []byte("image: shop")) {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestABrokenClusterStillGivesItsLogs(t *testing.T) {
	t.Setenv("SUDO_UID", "")
	folder := home.Home(t.TempDir()).Cluster("dev")
	node := folder.Node("worker-1")
	for path, content := range map[string]string{
		folder.SpecFile():                                      "{cut off",
		folder.Keeper().LogFile:                                "first line\n" + strings.Repeat("filler\n", maxLogSize/7) + "last line\n",
		node.Program("kubelet").LogFile:                        "kubelet token=private",
		node.Path("/var/log/pods/kube-system_dns_1/dns/0.log"): "dns",
		node.Path("/var/log/pods/shop_web_2/web/0.log"):        "private",
		node.Path("/var/lib/key"):                              "private",
	} {
		must(t, disk.WriteFile(path, []byte(content), 0o600))
	}
	must(t, os.Symlink("../../lib/key", node.Program("link").LogFile), syscall.Mkfifo(node.Program("pipe").LogFile, 0o600))

	path := filepath.Join(t.TempDir(), "bundle.tar.gz")
	missing, err := Save(t.Context(), path, folder, jsonReport("status.json", func(context.Context) (int, error) { return 0, io.ErrClosedPipe }))
	must(t, err)
	if len(missing) != 2 {
		t.Errorf("missing: %q, want the API and the status", missing)
	}
	files := unpack(t, path)
	for name, want := range map[string]string{
		"cluster.json":               "{cut off",
		"bundle.json":                "status.json: io: read/write on closed pipe",
		"logs/keeper.log":            "last line",
		"nodes/worker-1/kubelet.log": "kubelet token=REDACTED",
		"nodes/worker-1/pods/kube-system_dns_1/dns/0.log": "dns",
	} {
		if !strings.Contains(files["raftup-dev/"+name], want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
	for name, content := range files {
		if strings.Contains(content, "private") || len(content) > maxLogSize {
			t.Errorf("%s holds too much: %.100s", name, content)
		}
	}
	if _, err := Save(t.Context(), path, folder); err == nil || len(unpack(t, path)) != len(files) {
		t.Errorf("saving over the file: %v", err)
	}
}

func TestAnInterruptedSaveLeavesNoFile(t *testing.T) {
	t.Setenv("SUDO_UID", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	_, err := Save(ctx, filepath.Join(dir, "bundle"), home.Home(dir).Cluster("dev"))
	if left, _ := os.ReadDir(dir); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}

func unpack(t *testing.T, path string) map[string]string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	plain, err := gzip.NewReader(bytes.NewReader(data))
	must(t, err)
	files := map[string]string{}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		content, readErr := io.ReadAll(archive)
		must(t, err, readErr)
		files[header.Name] = string(content)
	}
}
