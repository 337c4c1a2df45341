package component

import (
	"slices"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/state/nodefs"
)

func TestUsersArgumentsOverride(t *testing.T) {
	got := override(
		[]string{"--allow-privileged=true", "--enable-admission-plugins=NodeRestriction", "--v=0"},
		[]string{"--allow-privileged=false", "--enable-admission-plugins=AlwaysPullImages"},
	)
	want := []string{"--enable-admission-plugins=NodeRestriction", "--v=0", "--allow-privileged=false", "--enable-admission-plugins=AlwaysPullImages"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Only raftup-runc keeps a read-only volume so for a container that asks to write.
func TestEveryRuntimeHandlerKeepsMountsReadOnly(t *testing.T) {
	var node Node
	node.Network.CustomCNI = true
	program, err := node.Containerd(machine.Facts{})
	if err != nil {
		t.Fatal(err)
	}
	var config containerdConfig
	if err := toml.Unmarshal(program.Files[len(program.Files)-1].Content, &config); err != nil {
		t.Fatal(err)
	}
	handlers := config.Plugins.Runtime.Containerd.Runtimes
	if _, hasDefault := handlers["runc"]; !hasDefault {
		t.Error("containerd would supply a default handler of its own")
	}
	for name, handler := range handlers {
		if handler.Options.BinaryName != nodefs.BinDir+"/raftup-runc" {
			t.Errorf("the handler %s runs %q", name, handler.Options.BinaryName)
		}
	}
}
