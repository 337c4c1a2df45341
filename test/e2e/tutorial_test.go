package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"raftup.dev/raftup/test/harness"
)

// followTutorial runs a page's commands as they stand, but on a cluster of its own.
func followTutorial(t *testing.T, page string, replacements ...string) string {
	text, err := os.ReadFile(filepath.Join(harness.Root(), "docs", page))
	harness.Must(t, err)
	var script string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		script += block[1]
	}
	cmd := exec.Command("sh", "-exc", strings.NewReplacer(replacements...).Replace(script))
	cmd.Dir = harness.Root()
	cmd.Env = append(cmd.Environ(), "RAFTUP_NAME="+harness.NewName(t), "PATH="+filepath.Dir(harness.Executable())+":"+os.Getenv("PATH"))
	return harness.Run(cmd).OK(t)
}

func TestTutorialOfAFirstApp(t *testing.T) {
	t.Parallel()
	if printed := followTutorial(t, "first-app.md"); strings.Count(printed, "Hello from hello-") != 2 {
		t.Errorf("want an answer from inside and from outside in:\n%s", printed)
	}
}

func TestTutorialOfAFirstMachineAsRoot(t *testing.T) {
	lab := harness.NewLab(t)
	lab.Machine(t, "gpu-01", lab.Subnet(t, "198.18.1", 1500), 11)
	printed := followTutorial(t, "first-machine.md", "admin@gpu-01", "gpu-01 --accept-new-host-key --ssh-config '"+lab.Config+"'")
	harness.Must(t, harness.Contains(printed, "Hello from hello"))
}
