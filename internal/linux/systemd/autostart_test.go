package systemd

import (
	"strings"
	"testing"
)

func TestPathsStayTextInTheUnit(t *testing.T) {
	const home = "/data/100% \"mine\" $HOME\nExecStartPre=/bin/false"
	unit := Autostart{Cluster: "dev", ID: "abc", Home: home, Executable: home + "/raftup"}.Text()
	const quoted = `/data/100%% \"mine\" $HOME\nExecStartPre=/bin/false`
	for _, line := range []string{
		`Environment="RAFTUP_HOME=` + quoted + `"`,
		// The colon keeps systemd from expanding variables.
		`ExecStart=:/bin/sh -c 'exec "$0" "$@"' "` + quoted + `/raftup" start --name dev`,
	} {
		if !strings.Contains(unit, "\n"+line+"\n") {
			t.Errorf("want the line %s in:\n%s", line, unit)
		}
	}
}
