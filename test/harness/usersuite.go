package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// RunUserSuite runs a build of test/usersuite in bin, with an archive of the image app:1, and checks what each of its tests leaves.
func RunUserSuite(t *testing.T, program, archive string) {
	name, logs := NewName(t), t.TempDir()
	suite := func(test string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(Root(), "bin", program), "-test.v", "-test.run", test)
		cmd.Env = append(cmd.Environ(), "RAFTUP="+Executable(), "RAFTUP_LOG_DIR="+logs, "SUITE_CLUSTER="+name, "SUITE_ARCHIVE="+archive)
		return cmd
	}
	gone := func() error { return Contains(Raftup("status", "--name", name).Stderr, "there is no cluster") }
	t.Cleanup(func() { Raftup("snapshot", "delete", name).OK(t) })
	Must(t, Contains(Run(suite("TestFramework")).OK(t), "--- PASS: TestFramework/a_cluster/gains"))
	Must(t, gone())

	Must(t, errors.Join(Contains(Run(suite("TestThatFails")).Stdout, "failing on purpose"), gone()))
	Must(t, Contains(Run(exec.Command("sh", "-c", `cat "$0"/*/control-plane/pods/default_app_*/main/*.log`, logs)).OK(t), "words of the app"))

	cmd := suite("TestThatIsKilled")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	killed := StartBackground(t, cmd)
	Eventually(t, "the cluster", func() error { return Contains(killed.Printed(), "/kubeconfig") })
	Raftup("status", "--name", name).OK(t)
	Must(t, syscall.Kill(-killed.Process.Pid, syscall.SIGKILL))
	words := strings.Fields(killed.Printed())
	Eventually(t, "the cluster and its kubeconfig to go", func() error {
		if _, err := os.Stat(filepath.Dir(words[len(words)-1])); err == nil {
			return errors.New("the folder of its kubeconfig is there")
		}
		return gone()
	})
}
