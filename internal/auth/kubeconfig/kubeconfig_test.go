package kubeconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"raftup.dev/raftup/internal/state/spec"
)

const existing = `apiVersion: v1
kind: Config
current-context: work
clusters: [{name: work, cluster: {server: "https://work.example", certificate-authority: ca.pem}}]
users: [{name: work, user: {token: abc}}]
contexts: [{name: work, context: {cluster: work, user: work}}]
`

func entry(name string) Entry {
	return Entry{Name: "raftup-" + name, Server: "https://127.0.0.1:6443", CA: []byte("ca of " + name), Cert: []byte("cert"), Key: []byte("key")}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newFile(t *testing.T, content string) spec.KubeconfigFile {
	t.Helper()
	file := spec.KubeconfigFile{Path: filepath.Join(t.TempDir(), "config"), UID: os.Geteuid(), GID: os.Getegid()}
	must(t, os.WriteFile(file.Path, []byte(content), 0o644))
	return file
}

func read(t *testing.T, path string) *api.Config {
	t.Helper()
	config, err := clientcmd.LoadFromFile(path)
	must(t, err)
	return config
}

func TestMergeAndRemoveLeaveTheRest(t *testing.T) {
	file := newFile(t, "\uFEFF"+strings.ReplaceAll(existing, "\n", "\r\n"))
	must(t, Check(file), Merge(file, entry("a"), false))
	if got := read(t, file.Path).CurrentContext; got != "work" {
		t.Errorf("the current context became %q unasked", got)
	}
	must(t, Merge(file, entry("b"), true), Remove(file, entry("a")))
	if config := read(t, file.Path); config.CurrentContext != "raftup-b" || len(config.Contexts) != 2 {
		t.Errorf("after removing a: %+v", config)
	}
	must(t, Remove(file, entry("b")))
	config := read(t, file.Path)
	if config.CurrentContext != "" || len(config.Clusters)+len(config.AuthInfos)+len(config.Contexts) != 3 ||
		config.Clusters["work"].CertificateAuthority != "ca.pem" || config.AuthInfos["work"].Token != "abc" {
		t.Errorf("after removing both: %+v", config)
	}
}

func TestAnotherClusterOfTheSameNameIsLeftAlone(t *testing.T) {
	file := newFile(t, "")
	other := entry("dev")
	other.CA, other.Cert = []byte("another CA"), []byte("another cert")
	must(t, Merge(file, entry("dev"), true), Refresh(file, other), Remove(file, other), Remove(file, Entry{Name: "raftup-dev"}))
	if user := read(t, file.Path).AuthInfos["raftup-dev"]; user == nil || string(user.ClientCertificateData) != "cert" {
		t.Errorf("the user is now %+v", user)
	}
}

func TestNewCredentialsKeepTheUsersChoices(t *testing.T) {
	file := newFile(t, existing)
	must(t, Merge(file, entry("dev"), false))
	config := read(t, file.Path)
	config.Contexts["raftup-dev"].Namespace = "team"
	renewed := entry("dev")
	renewed.Cert = []byte("renewed")
	must(t, clientcmd.WriteToFile(*config, file.Path), Merge(file, entry("dev"), false), Refresh(file, renewed))
	config = read(t, file.Path)
	if config.Contexts["raftup-dev"].Namespace != "team" || string(config.AuthInfos["raftup-dev"].ClientCertificateData) != "renewed" {
		t.Errorf("got %+v", config)
	}
}

func TestRefreshAndRemoveMakeNoFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "gone")
	file := spec.KubeconfigFile{Path: filepath.Join(dir, "config"), UID: os.Geteuid()}
	must(t, Check(file), Refresh(file, entry("dev")), Remove(file, entry("dev")))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is back: %v", err)
	}
}

func TestOtherContentIsLeftAlone(t *testing.T) {
	for _, content := range []string{"clusters: [", "replicas: 3\n", "just some notes\n", existing + "---\n" + existing, "apiVersion: v1\nkind: Pod\n", "\x00\x01"} {
		file := newFile(t, content)
		for _, err := range []error{Check(file), Merge(file, entry("dev"), true), Remove(file, entry("dev"))} {
			if err == nil || !strings.Contains(err.Error(), file.Path+" is not a valid kubeconfig and was left alone") {
				t.Errorf("%q: got %v", content, err)
			}
		}
		if got, _ := os.ReadFile(file.Path); string(got) != content {
			t.Errorf("%q became %q", content, got)
		}
	}
}

func TestSymlinksStay(t *testing.T) {
	dir := t.TempDir()
	link := spec.KubeconfigFile{Path: filepath.Join(dir, "config"), UID: os.Geteuid()}
	must(t, os.Symlink("dotfiles/kube", link.Path), Merge(link, entry("dev"), true))
	if target, _ := os.Readlink(link.Path); target != "dotfiles/kube" || read(t, filepath.Join(dir, target)).CurrentContext != "raftup-dev" {
		t.Errorf("the link leads to %q", target)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("something was left behind: %v", entries)
	}
}

func TestSpecialFilesAreNotReplaced(t *testing.T) {
	pipe := spec.KubeconfigFile{Path: filepath.Join(t.TempDir(), "pipe"), UID: os.Geteuid()}
	must(t, syscall.Mkfifo(pipe.Path, 0o600))
	if Check(pipe) == nil || Merge(pipe, entry("dev"), true) == nil {
		t.Error("a pipe was accepted")
	}
	must(t, Check(spec.KubeconfigFile{Path: os.DevNull, UID: os.Geteuid()}))
}

func TestWritersAtOnceLoseNothing(t *testing.T) {
	file := newFile(t, existing)
	var writers sync.WaitGroup
	for i := range 10 {
		writers.Go(func() {
			if err := Merge(file, entry(fmt.Sprint(i)), true); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if got := len(read(t, file.Path).Contexts); got != 11 {
		t.Errorf("got %d contexts, want 11", got)
	}
}

func TestKubectlsLockIsRespectedUntilStale(t *testing.T) {
	file := newFile(t, "")
	must(t, os.WriteFile(file.Path+".lock", nil, 0))
	done := make(chan error)
	go func() { done <- Merge(file, entry("dev"), true) }()
	select {
	case err := <-done:
		t.Fatalf("Merge did not wait: %v", err)
	case <-time.After(100 * time.Millisecond):
	}
	// The holder writes, and dies without unlocking.
	old := time.Now().Add(-time.Hour)
	must(t, os.WriteFile(file.Path, []byte(existing), 0o600), os.Chtimes(file.Path+".lock", old, old), <-done)
	if got := len(read(t, file.Path).Contexts); got != 2 {
		t.Errorf("got %d contexts, want 2", got)
	}
}

func TestTargetAndFindFollowKubectl(t *testing.T) {
	present, home := newFile(t, existing).Path, t.TempDir()
	t.Setenv("SUDO_UID", "")
	t.Setenv("HOME", home)
	for _, test := range []struct{ flag, variable, want string }{
		{"", "", home + "/.kube/config"},
		{"~/flag", present, home + "/flag"},
		{"", home + "/a::" + present + ":" + home + "/b", present},
		{"", home + "/a:" + home + "/b:", home + "/b"},
	} {
		t.Setenv("KUBECONFIG", test.variable)
		if got, err := Target(test.flag); err != nil || got.Path != test.want {
			t.Errorf("%+v: got %q, %v", test, got.Path, err)
		}
	}
	if _, _, err := Find("dev", "raftup-dev"); !errors.Is(err, ErrNotFound) {
		t.Errorf("before the merge: got %v", err)
	}
	must(t, Merge(spec.KubeconfigFile{Path: home + "/.kube/config", UID: os.Geteuid()}, entry("dev"), true))
	if path, context, err := Find("dev", "raftup-dev"); path != home+"/.kube/config" || context != "raftup-dev" || err != nil {
		t.Errorf("got %q, %q, %v", path, context, err)
	}
}

func TestUnderSudoTheFileIsTheUsers(t *testing.T) {
	const uid = 54321
	home := t.TempDir()
	must(t, os.Chmod(filepath.Dir(home), 0o755), os.Chown(home, uid, uid))
	for key, value := range map[string]string{"SUDO_UID": "54321", "SUDO_GID": "54321", "SUDO_HOME": home, "SUDO_COMMAND": "", "KUBECONFIG": ""} {
		t.Setenv(key, value)
	}
	file, err := Target("")
	must(t, err, Check(file), Merge(file, entry("dev"), true))
	file.UID, file.GID = 0, 0
	must(t, Merge(file, entry("made-by-root"), true))
	for path, mode := range map[string]uint32{home + "/.kube": 0o700, home + "/.kube/config": 0o600} {
		var stat syscall.Stat_t
		if err := syscall.Stat(path, &stat); err != nil || stat.Uid != uid || stat.Mode&0o777 != mode {
			t.Errorf("%s: owner %d, mode %o, %v", path, stat.Uid, stat.Mode, err)
		}
	}

	roots := newFile(t, existing).Path
	must(t, os.Symlink(roots, home+"/link"))
	file, err = Target(home + "/link")
	must(t, err)
	for _, err := range []error{Check(file), Merge(file, entry("dev"), true)} {
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("through a link to root's file: got %v, want a refusal", err)
		}
	}
	if got, _ := os.ReadFile(roots); string(got) != existing {
		t.Errorf("root's file became %q", got)
	}
}
