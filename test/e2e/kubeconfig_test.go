package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/test/harness"
)

func TestKubeconfigUnderSudoAsRoot(t *testing.T) {
	t.Parallel()
	const uid = 54321
	home, err := os.MkdirTemp(harness.Scratch(), "user-")
	harness.Must(t, err)
	harness.Must(t, os.Chown(home, uid, uid))
	name, path := harness.NewName(t), filepath.Join(home, ".kube", "config")
	sudo := func(args ...string) harness.Result {
		cmd := harness.Command(append(args, "--name", name)...)
		cmd.Env = append(cmd.Environ(), "KUBECONFIG=", fmt.Sprint("SUDO_UID=", uid), fmt.Sprint("SUDO_GID=", uid), "SUDO_HOME="+home)
		return harness.Run(cmd)
	}
	// The user may be unable to reach the repository, but can run an open file.
	executable, err := os.Open(harness.Executable())
	harness.Must(t, err)
	defer executable.Close()
	kubectl := func(args ...string) harness.Result {
		cmd := harness.Command(append([]string{"kubectl", "--name", name}, args...)...)
		cmd.Path, cmd.ExtraFiles, cmd.Dir = "/proc/self/fd/3", []*os.File{executable}, home
		cmd.Env = append(cmd.Environ(), "KUBECONFIG=", "KUBECACHEDIR=", "HOME="+home)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		return harness.Run(cmd)
	}
	expectUsers := func() {
		t.Helper()
		var stat syscall.Stat_t
		if err := syscall.Stat(path, &stat); err != nil || stat.Uid != uid || stat.Mode&0o777 != 0o600 {
			t.Fatalf("%s has owner %d and mode %o (%v)", path, stat.Uid, stat.Mode, err)
		}
	}

	harness.Must(t, harness.Contains(sudo("create", "--disable", "coredns,operator,metrics-server").OK(t), path))
	expectUsers()
	harness.Must(t, harness.Contains(kubectl("get", "nodes").OK(t), "control-plane"))
	kubectl("config", "set-credentials", "work", "--token=abc").OK(t)

	second, broken := filepath.Join(home, "second"), filepath.Join(home, "broken")
	harness.Must(t, errors.Join(os.WriteFile(broken, []byte("clusters: ["), 0o600), os.Chown(broken, uid, uid)))
	sudo("write-config", "--kubeconfig", second).OK(t)
	sudo("write-config", "--kubeconfig", broken).Fails(t, "was left alone")
	sudo("write-config", "--kubeconfig", filepath.Join(harness.Scratch(), "roots-folder")).Fails(t, "closed to user 54321")
	if content, _ := os.ReadFile(broken); string(content) != "clusters: [" {
		t.Errorf("the unparsable file became %q", content)
	}

	// Somebody else deletes the cluster.
	harness.Raftup("delete", "--name", name).OK(t)
	expectUsers()
	for file, users := range map[string]int{path: 1, second: 0} {
		config, err := clientcmd.LoadFromFile(file)
		if err != nil || len(config.AuthInfos) != users || len(config.Clusters)+len(config.Contexts) > 0 || config.CurrentContext != "" {
			t.Errorf("after delete, %s holds %+v (%v)", file, config, err)
		}
	}
}
