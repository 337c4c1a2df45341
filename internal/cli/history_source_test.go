package cli

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/state/home"
)

func TestWhyDoesNotGuessAmongHistories(t *testing.T) {
	dir := t.TempDir()
	for name, value := range map[string]string{home.Variable: dir, "XDG_STATE_HOME": dir, nameVariable: "", history.Variable: "", "SUDO_UID": ""} {
		t.Setenv(name, value)
	}
	own, err := history.OfUser("prod")
	if err != nil {
		t.Fatal(err)
	}
	for cluster, path := range map[string]string{"prod": own, "dev": history.InCluster(home.Home(dir).Cluster("dev").ReadableDir())} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		writer, err := history.OpenWriter(t.Context(), path, history.Origin{Cluster: cluster})
		if err != nil || writer.Close() != nil {
			t.Fatal(errors.Join(errors.New("cannot make a history"), err))
		}
	}
	for flags, ambiguous := range map[string]bool{"": true, "--name dev": false, "--cluster prod": false} {
		cmd := NewCommand()
		cmd.SetOut(new(bytes.Buffer))
		cmd.SetArgs(strings.Fields("why node worker-2 " + flags))
		if err := cmd.ExecuteContext(t.Context()); err == nil || strings.Contains(err.Error(), "several histories") != ambiguous {
			t.Errorf("with %q: %v", flags, err)
		}
	}
}
