package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// ownMounts gives the test's thread a mount namespace, which ends with it, and returns an empty filesystem.
func ownMounts(t *testing.T) string {
	runtime.LockOSThread()
	dir := t.TempDir()
	must(t, unix.Unshare(unix.CLONE_NEWNS))
	must(t, mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	must(t, mount("tmpfs", dir, "tmpfs", 0, ""))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

func bind(t *testing.T, binds ...Bind) {
	t.Helper()
	trees, err := pickUp(binds)
	must(t, err)
	must(t, putDown(trees))
}

func TestReadOnlyCoversTheMountsInside(t *testing.T) {
	dir := ownMounts(t)
	must(t, os.MkdirAll(dir+"/host/disk", 0o755), mount("tmpfs", dir+"/host/disk", "tmpfs", 0, ""))
	bind(t, Bind{Source: dir + "/host", Target: dir + "/node", ReadOnly: true})
	must(t, os.WriteFile(dir+"/host/disk/later", nil, 0o600))
	for _, file := range []string{"/node/new", "/node/disk/later"} {
		if err := os.WriteFile(dir+file, nil, 0o600); !errors.Is(err, unix.EROFS) {
			t.Errorf("writing %s: %v", file, err)
		}
	}
	_, err := os.Stat(dir + "/node/disk/later")
	must(t, err)
}

func TestAMountBelowAReadOnlyFolderLeavesTheHostAlone(t *testing.T) {
	dir := ownMounts(t)
	must(t, os.Mkdir(dir+"/certs", 0o755), os.WriteFile(dir+"/certs/public", []byte("public"), 0o644),
		os.Symlink("public", dir+"/certs/link"), os.WriteFile(dir+"/company", []byte("company"), 0o644))
	bind(t, Bind{Source: dir + "/certs", Target: dir + "/node", ReadOnly: true}, Bind{Source: dir + "/company", Target: dir + "/node/extra/ca"})
	for file, want := range map[string]string{"public": "public", "link": "public", "extra/ca": "company"} {
		if got, err := os.ReadFile(filepath.Join(dir, "node", file)); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", file, got, err, want)
		}
	}
	for _, file := range []string{"/node/new", "/node/public"} {
		if err := os.WriteFile(dir+file, nil, 0o600); !errors.Is(err, unix.EROFS) {
			t.Errorf("writing %s: %v", file, err)
		}
	}
	if entries, _ := os.ReadDir(dir + "/certs"); len(entries) != 2 {
		t.Errorf("the host's folder holds %v", entries)
	}
}

func TestToolsThatNodesCannotSeeDoNotCount(t *testing.T) {
	dir := t.TempDir()
	shell, err := exec.LookPath("sh")
	must(t, err, os.WriteFile(dir+"/made-up-script", []byte("#!/bin/sh\n"), 0o755), os.Symlink(shell, dir+"/made-up-link"))
	t.Setenv("PATH", dir)
	if found, err := FindTool("made-up-script"); err == nil {
		t.Errorf("found %s", found)
	}
	if found, err := FindTool("made-up-link"); err != nil || strings.HasPrefix(found, dir) {
		t.Errorf("a link to the shell gave %q, error %v", found, err)
	}
}
