package plugin

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/volume/made"
)

func newCatalog(t *testing.T) *Catalog { return NewCatalog(t.TempDir(), Folders{Volumes: t.TempDir()}) }

func install(t *testing.T, catalog *Catalog, name, script string) Plugin {
	t.Helper()
	if err := os.WriteFile(filepath.Join(catalog.pluginDir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	plugin, err := catalog.Get(name)
	if err != nil {
		t.Fatal(err)
	}
	return plugin
}

func TestExternalPluginGetsExactlyNomadsVariables(t *testing.T) {
	catalog := newCatalog(t)
	plugin := install(t, catalog, "spy", `/bin/cat /proc/$$/environ > "$DHV_VOLUMES_DIR/$1"; echo '{"path": "/made", "bytes": 150}'`)
	common := []string{
		"DHV_VOLUMES_DIR=" + catalog.volumesDir, "DHV_PLUGIN_DIR=" + catalog.pluginDir, "DHV_NAMESPACE=shop",
		"DHV_VOLUME_NAME=orders", "DHV_VOLUME_ID=42", "DHV_NODE_ID=worker-1", "DHV_NODE_POOL=fast",
	}
	expect := func(operation string, extra ...string) {
		t.Helper()
		seen, err := os.ReadFile(filepath.Join(catalog.volumesDir, operation))
		got := slices.Sorted(slices.Values(strings.Split(strings.TrimSuffix(string(seen), "\x00"), "\x00")))
		want := slices.Sorted(slices.Values(slices.Concat(common, extra, []string{"DHV_OPERATION=" + operation})))
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q (%v), want %q", operation, got, err, want)
		}
	}
	volume := Volume{ID: "42", Namespace: "shop", Name: "orders", Node: "worker-1", Pool: "fast",
		Settings: Settings{MinBytes: 100, MaxBytes: 200, Parameters: map[string]string{"note": `$(id) "x"`}}}
	storage, err := plugin.Create(t.Context(), volume)
	if err != nil || storage != (Storage{Path: "/made", Bytes: 150}) {
		t.Fatalf("got %+v, %v", storage, err)
	}
	expect("create", "DHV_CAPACITY_MIN_BYTES=100", "DHV_CAPACITY_MAX_BYTES=200", `DHV_PARAMETERS={"note":"$(id) \"x\""}`)

	volume.Storage, volume.Parameters = storage, nil
	data, err := made.NewFolder(filepath.Join(t.TempDir(), "made"))
	if err := errors.Join(err, plugin.Delete(t.Context(), volume, data)); err != nil {
		t.Fatal(err)
	}
	expect("delete", "DHV_CREATED_PATH=/made", "DHV_PARAMETERS=null")
}

func TestExternalPluginFaultsAreNamed(t *testing.T) {
	for script, want := range map[string]string{
		`echo '{"error": "no room"}'; exit 3`:     "exit status 3): no room",
		`printf 'bad \033[2Jdisk' >&2; exit 1`:    `bad \x1b[2Jdisk`,
		`kill -KILL $$`:                           "signal: killed",
		`echo '{"path": '`:                        "bad JSON",
		`true`:                                    "bad JSON",
		`echo '{"path": "/x", "bytes": "many"}'`:  "bad JSON",
		`/usr/bin/head -c 10000000 /dev/zero`:     "more than 64 KiB",
		`echo '{"path": "relative"}'`:             "not a plain absolute one",
		`echo '{"path": "/x", "bytes": -1}'`:      "impossible size",
		`echo '{"path": "/x", "bytes": 10}'`:      "below the minimum",
		`echo '{"path": "/x", "bytes": 1000000}'`: "above the maximum",
	} {
		_, err := install(t, newCatalog(t), "faulty", script).Create(t.Context(), Volume{Settings: Settings{MinBytes: 100, MaxBytes: 200}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

func TestExternalPluginThatHangsIsKilledWithItsChildren(t *testing.T) {
	catalog := newCatalog(t)
	catalog.limit = 2 * time.Second
	_, err := install(t, catalog, "slow", `/bin/sleep 100 & echo $! > "$DHV_VOLUMES_DIR/child"; wait`).Create(t.Context(), Volume{})
	if err == nil || !strings.Contains(err.Error(), "did not finish within 2s") {
		t.Fatalf("got %v", err)
	}
	pid, err := os.ReadFile(filepath.Join(catalog.volumesDir, "child"))
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, "the child to end", func() bool {
		command, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline")
		return len(command) == 0
	})
}

func TestScanFollowsThePluginFolder(t *testing.T) {
	catalog := newCatalog(t)
	expect := func(name string, want Status) {
		t.Helper()
		eventually(t, name+" to be "+want.Version+want.Problem, func() bool {
			got := catalog.Scan(t.Context())[name]
			return got.Version == want.Version && strings.Contains(got.Problem, want.Problem)
		})
	}
	install(t, catalog, "hangs", "/bin/sleep 100")
	install(t, catalog, "garbled", `echo '{"version": "new"}'`)
	install(t, catalog, "good", `echo '{"version": "1.2.3"}'`)
	install(t, catalog, "mkdir", `echo '{"version": "9.9.9"}'`)
	expect("good", Status{Version: "1.2.3"})
	expect("garbled", Status{Problem: `the version "new"`})
	expect("mkdir", Status{Version: builtInVersion})

	install(t, catalog, "good", `echo '{"version": "2.0.0-rc.1"}'`)
	expect("good", Status{Version: "2.0.0-rc.1"})
	if err := os.Chmod(filepath.Join(catalog.pluginDir, "good"), 0o644); err != nil {
		t.Fatal(err)
	}
	expect("good", Status{Problem: "chmod +x"})
	if err := os.Remove(filepath.Join(catalog.pluginDir, "good")); err != nil {
		t.Fatal(err)
	}
	expect("good", Status{})
}

func TestPluginNamesStayInTheFolder(t *testing.T) {
	catalog := newCatalog(t)
	install(t, catalog, "real", "true")
	for _, name := range []string{"../" + filepath.Base(catalog.pluginDir) + "/real", "./real", "", ".."} {
		if _, err := catalog.Get(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestMissingMkfsIsReported(t *testing.T) {
	lookPath = func(string) (string, error) { return "", errors.New("not found") }
	t.Cleanup(func() { lookPath = exec.LookPath })
	if status := newCatalog(t).Scan(t.Context())["ext4"]; status.Version != "" || !strings.Contains(status.Problem, "mkfs.ext4 is missing") {
		t.Errorf("got %+v", status)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}
