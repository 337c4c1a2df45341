package local

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// TestMain moves into new namespaces, so no mount, process or loop device outlives the tests.
func TestMain(m *testing.M) {
	var err error
	if os.Getpid() == 1 {
		if err = syscall.Mount("proc", "/proc", "proc", 0, ""); err == nil {
			os.Exit(m.Run())
		}
	} else {
		self := exec.Command("/proc/self/exe", os.Args[1:]...)
		self.Stdout, self.Stderr = os.Stdout, os.Stderr
		self.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
		err = self.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "these tests mount filesystems, and need root:", err)
		os.Exit(1)
	}
}

// node is a state folder with its volumes.
type node struct {
	*Volumes
	t      *testing.T
	config Config
}

func newNode(t *testing.T) *node {
	n := &node{t: t, Volumes: &Volumes{}, config: Config{Node: "here", StateDir: t.TempDir(), MountsChanged: func(string) {}}}
	n.restart()
	return n
}

func (n *node) restart() {
	n.Close()
	volumes, err := Open(n.config)
	must(n.t, err)
	n.Volumes = volumes
}

func describe(pluginName string, bytes int64) store.Record {
	return store.Record{
		Volume: plugin.Volume{ID: strings.ToLower(rand.Text()), Name: "data"},
		Plugin: pluginName, Wanted: plugin.Settings{MinBytes: bytes}, AccessMode: v1.SingleNodeWriter,
	}
}

func (n *node) ensure(wanted store.Record) *store.Record {
	n.t.Helper()
	must(n.t, n.Ensure(n.t.Context(), wanted))
	record, err := n.Get(wanted.ID)
	must(n.t, err)
	return record
}

func (n *node) tryPublish(wanted store.Record, pod string, readOnly bool) (string, error) {
	target := filepath.Join(n.t.TempDir(), pod)
	n.t.Cleanup(func() { must(n.t, n.Unpublish(wanted.ID, target)) })
	return target, n.Publish(n.t.Context(), wanted.ID, Request{
		Mount: store.Mount{Target: target, Claimant: v1.Claimant{Pod: pod, ReadOnly: readOnly}}, Block: wanted.Block,
	})
}

func (n *node) publish(wanted store.Record, pod string) string {
	n.t.Helper()
	target, err := n.tryPublish(wanted, pod, false)
	must(n.t, err)
	return target
}

func (n *node) install(name, script string) {
	must(n.t, os.WriteFile(filepath.Join(n.stateDir, pluginsFolder, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o755))
}

// remove waits, since a loop device is released a moment after its last user.
func (n *node) remove(id string) {
	n.t.Helper()
	eventually(n.t, func() error { return n.Delete(n.t.Context(), id) })
	n.expectEmpty()
}

func (n *node) expectEmpty() {
	n.t.Helper()
	data, err := os.ReadDir(n.Dir())
	records, listErr := n.List()
	if err := errors.Join(err, listErr); err != nil || len(data)+len(records) > 0 {
		n.t.Fatalf("left behind: %v and %v (%v)", data, records, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want %q", err, want)
	}
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); try() != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			must(t, try())
		}
	}
}
