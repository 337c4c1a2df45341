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

// tutorialScript has a page's commands as they stand.
func tutorialScript(t *testing.T, page string, replacements ...string) string {
	text, err := os.ReadFile(filepath.Join(harness.Root(), "docs", page))
	harness.Must(t, err)
	var script string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		script += block[1]
	}
	return strings.NewReplacer(replacements...).Replace(script)
}

// followTutorial runs them on a cluster of its own.
func followTutorial(t *testing.T, page string, replacements ...string) string {
	cmd := exec.Command("sh", "-exc", tutorialScript(t, page, replacements...))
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

// A laptop's cluster is an ordinary user's.
func TestLongTutorialOfAFirstRack(t *testing.T) {
	user, r := harness.Colleague, newTrio(t)
	harness.Run(exec.Command("chown", "-R", user.Name, filepath.Dir(r.lab.Config))).OK(t)
	t.Cleanup(func() { user.Raftup("delete").OK(t) })
	ssh := " --accept-new-host-key --ssh-config '" + r.lab.Config + "'"
	cmd := user.Run("/bin/sh", "-exc", tutorialScript(t, "first-rack.md",
		"admin@m1 admin@m2 admin@m3", strings.Join(trioNames, " ")+ssh, "connect admin@m2", "connect birch"+ssh, "192.0.2.100", rackAddress))
	cmd.Dir, cmd.Env = harness.Root(), append(cmd.Env, "PATH="+filepath.Dir(harness.Executable())+":/usr/bin:/bin")
	result := harness.Run(cmd)
	if t.Log(result.Stderr); strings.Count(result.OK(t), "Hello from hello-") != 2 {
		t.Errorf("want an answer from before the move and from after it in:\n%s", result.Stdout)
	}
}
