package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/test/harness"
)

// This uses the real sudo of a machine, on clusters that are only folders.
func TestSudoActsOnTheClusterThatWasMeantAsRoot(t *testing.T) {
	lab := harness.NewLab(t)
	machine := lab.Machine(t, "ash", lab.Subnet(t, "198.18.1", 1500), 11)
	harness.Run(exec.Command("install", harness.Executable(), machine.Root+"/opt/cli")).OK(t)
	machine.Shell("echo 'root ALL=(ALL) ALL' >>/etc/sudoers && ln -s cli /opt/kind").OK(t)
	const dev, test, other = home.Default + "/clusters/dev", home.Default + "/clusters/test", "/var/other/clusters/dev"
	const asUser = "setpriv --reuid 1000 --regid 100 --clear-groups sh -c "
	// In a PID namespace of its own, raftup has no caller to read from.
	const blind = "sudo unshare --pid --fork --mount-proc"

	for _, c := range []struct{ name, script, gone, refusal string }{
		{name: "exported", script: asUser + "'export RAFTUP_NAME=test; sudo /opt/cli delete'", gone: test},
		{name: "by root", script: "export RAFTUP_NAME=test; sudo /opt/cli delete", gone: test},
		{name: "through a script and a second sudo", script: asUser + `'export RAFTUP_NAME=test; sudo sh -c "sudo /opt/cli delete; :"'`, gone: test},
		{name: "another state folder", script: asUser + "'export RAFTUP_HOME=/var/other; sudo /opt/cli delete'", gone: other},
		{name: "unset again", script: "RAFTUP_NAME=test " + asUser + "'unset RAFTUP_NAME; sudo /opt/cli delete; :'", gone: dev},
		{name: "the flag wins", script: asUser + "'export RAFTUP_NAME=test; sudo /opt/cli delete --name dev'", gone: dev},
		{name: "a root shell has its own", script: asUser + `'export RAFTUP_NAME=test; echo "/opt/cli delete" | sudo -s'`, gone: dev},
		{name: "unreadable", script: asUser + "'export RAFTUP_NAME=test; " + blind + " /opt/cli delete'", refusal: "add --name with one of dev, test"},
		{name: "unreadable, with the flag", script: asUser + "'" + blind + " /opt/cli delete --name test'", gone: test},
		{name: "unreadable for kind", script: asUser + "'export KIND_CLUSTER_NAME=test; " + blind + " /opt/kind delete cluster'", refusal: "nothing was deleted: add --name"},
		{name: "unreadable for kind, with the flag", script: asUser + "'" + blind + " /opt/kind delete cluster --name test'", gone: test},
	} {
		t.Run(c.name, func(t *testing.T) {
			folders := []string{dev, test, other}
			for _, folder := range folders {
				harness.Must(t, os.MkdirAll(machine.Root+folder, 0o700))
				description := fmt.Sprintf(`{"formatVersion": 1, "name": %q, "kindNames": true}`, filepath.Base(folder))
				harness.Must(t, os.WriteFile(machine.Root+folder+"/cluster.json", []byte(description), 0o600))
				harness.Must(t, os.WriteFile(machine.Root+folder+"/marker", []byte(folder), 0o600))
			}
			if result := machine.Shell(c.script); c.refusal != "" {
				result.Fails(t, c.refusal)
			} else if result.OK(t); machine.Shell("test -e "+c.gone).Code == 0 {
				t.Errorf("%s is still there", c.gone)
			}
			for _, folder := range slices.DeleteFunc(folders, func(folder string) bool { return folder == c.gone }) {
				requirePrivateFile(t, machine.Root+folder+"/marker", folder)
			}
		})
	}
}
