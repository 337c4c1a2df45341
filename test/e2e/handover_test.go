package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

// otherRelease stands in for a release that has status and port add, and the latter without --node.
const otherRelease = `#!/bin/sh
case "$*" in
'version -o json') echo '{"raftup": "0.0.9"}' ;;
'__completeNoDesc ') printf 'status\nport\ndelete\n:4\n' ;;
'__completeNoDesc port ') printf 'add\n:4\n' ;;
__completeNoDesc*) printf -- '--name\n--output\n:4\n' ;;
*) echo "handed $RAFTUP_NAME: $*"; exit 7 ;;
esac
`

func TestCommandsGoToTheClustersOwnRelease(t *testing.T) {
	t.Parallel()
	state, id := home.Home(t.TempDir()), strings.Repeat("0d", 12)
	harness.Must(t, state.Cluster("old").Save(&spec.Cluster{FormatVersion: spec.FormatVersion, Name: "old", Release: id, Complete: true}))
	executable := filepath.Join(state.ReleaseDir(id), release.Executable)
	harness.Must(t, disk.WriteFile(executable, []byte(otherRelease), 0o755))
	run := func(command string) harness.Result {
		cmd := harness.Command(strings.Fields(command)...)
		cmd.Env = append(cmd.Environ(), home.Variable+"="+string(state), "RAFTUP_NAME=another")
		return harness.Run(cmd)
	}

	for _, command := range []string{"port add 80:80 --name old", "--name=old rm", "status --name old -o json"} {
		if got := run(command); got.Code != 7 || got.Stdout != "handed old: "+command+"\n" {
			t.Errorf("want it handed over, but %s", got)
		}
	}
	harness.Must(t, harness.Contains(run("status --name old").Stdout, "runs the daemons of raftup 0.0.9 until it is upgraded"))
	run("port add 80:80 --node worker-1 --name old").Fails(t, `does not know "--node"`, "upgrade the cluster first")
	run("port list --name old").Fails(t, `does not know "list"`, "upgrade the cluster first")

	run("create --name old --from missing").Fails(t, "exists already")
	harness.Must(t, harness.Contains(run("list --name old").OK(t), "stopped"))
	harness.Must(t, harness.Contains(run("delete").OK(t), `There is no cluster named "another"`))

	harness.Must(t, disk.WriteFile(executable, nil, 0o755))
	run("delete --name old").Fails(t, "does not run", "move "+state.ReleaseDir(id)+" away")
	harness.Must(t, disk.RemoveTree(state.ReleaseDir(id)))
	harness.Must(t, harness.Contains(run("delete --name old").OK(t), "Deleted"))
}
