package keeper

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

func TestOnlyTheControlPlaneSeesTheAuthority(t *testing.T) {
	k := newKeeper(t)
	for _, node := range k.cluster().Nodes {
		binds := k.plan(component.NodeOf(k.cluster(), node)).Node.Binds
		i := slices.IndexFunc(binds, func(bind sandbox.Bind) bool { return bind.Source == k.folder.AuthorityDir() })
		if sees := i >= 0; sees != (node.Role == spec.ControlPlane) || sees && !binds[i].ReadOnly {
			t.Errorf("%s has the mounts %+v", node.Name, binds)
		}
	}
}

func TestNoMountHidesOneInsideIt(t *testing.T) {
	k := newKeeper(t)
	k.worker().Mounts = []spec.Mount{{HostPath: "/inner", NodePath: "/data/db"}, {HostPath: "/outer", NodePath: "/data"}, {HostPath: "/tools", NodePath: "/opt"}}
	binds := k.plan(component.NodeOf(k.cluster(), *k.worker())).Node.Binds
	turn := func(target string) int {
		return slices.IndexFunc(binds, func(bind sandbox.Bind) bool { return bind.Target == target })
	}
	for outer, inner := range map[string]string{"/data": "/data/db", "/opt": nodefs.ProgramsDir, nodefs.ProgramsDir: nodefs.ReleasesDir} {
		if turn(outer) < 0 || turn(outer) > turn(inner) {
			t.Errorf("%s does not come before %s in %+v", outer, inner, binds)
		}
	}
}

func TestALinkInANodeLeadsNoWriteToTheHost(t *testing.T) {
	for link, isRefused := range map[string]bool{"/etc/hosts": false, "/etc": true, nodefs.StateDir: true, nodefs.CredentialsDir: true} {
		t.Run(link, func(t *testing.T) {
			k, outside := newKeeper(t), t.TempDir()
			target, inNode := outside, k.folder.Node("worker-1").Path(link)
			write(t, outside+"/hosts", "the host's own")
			if !isRefused {
				target += "/hosts"
			}
			must(t, os.MkdirAll(filepath.Dir(inNode), 0o755))
			must(t, os.RemoveAll(inNode))
			must(t, os.Symlink(target, inNode))

			if err := k.writeNodeFiles(t.Context(), component.NodeOf(k.cluster(), *k.worker())); (err != nil) != isRefused {
				t.Errorf("error %v", err)
			}
			entries, _ := os.ReadDir(outside)
			if content, _ := os.ReadFile(outside + "/hosts"); len(entries) != 1 || string(content) != "the host's own" {
				t.Errorf("the host's folder holds %v, and its file %q", entries, content)
			}
		})
	}
}

func TestFilesAreReadAsTheControlPlaneSeesThem(t *testing.T) {
	k, outer, inner := newKeeper(t), t.TempDir(), t.TempDir()
	k.cluster().Nodes[0].Mounts = []spec.Mount{{HostPath: inner, NodePath: "/conf/inner"}, {HostPath: outer, NodePath: "/conf"}}
	write(t, k.folder.Node("control-plane").Path("/own"), "own")
	write(t, outer+"/file", "outer")
	write(t, outer+"/inner/file", "hidden")
	write(t, inner+"/file", "inner")
	for path, want := range map[string]string{"/own": "own", "/conf/file": "outer", "/conf/inner/file": "inner"} {
		if got, err := k.readOnControlPlane(path); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
		}
	}
	must(t, os.Symlink(inner+"/file", outer+"/link"))
	if got, err := k.readOnControlPlane("/conf/link"); err == nil {
		t.Errorf("a link out of the mount gave %q", got)
	}
}
