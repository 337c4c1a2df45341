package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/test/harness"
)

const rackName = "api.rack.test"

func TestLongRackIsUpgradedAndRecovered(t *testing.T) {
	// The name leads first to machines that will be lost.
	harness.AddHosts(t, rackName, rackSubnet+".13", rackSubnet+".12", rackSubnet+".11")
	r := createTrio(t, "--api-address", rackName)
	harness.Must(t, harness.Contains(r.REST.Host, "//"+rackName+":"))
	load, other, file := harness.StartLoad(t, r.Cluster, "ash"), r.newComputer(t), filepath.Join(t.TempDir(), "rack.zip")
	inSteps(t, load,
		namedStep{"restore", func(t *testing.T) {
			load.Pause(func() {
				// As in a backup from just after a pause.
				applier, err := apply.New(r.REST)
				harness.Must(t, err)
				harness.Must(t, applier.Apply(t.Context(), addon.WakeGuard()...))
				other.raftup("backup", "save", file).OK(t)
				r.Kubectl("create", "configmap", "later").OK(t)
				other.raftup("user", "add", "ada").OK(t)
				t.Log(other.raftup("backup", "restore", file, "--yes").OK(t))
			})
			r.Kubectl("get", "configmap", "later").Fails(t, "not found")
			awaitNoGuard(t, r.Cluster)
			harness.Must(t, harness.Contains(r.Raftup("user", "list").OK(t), "ada"))
			r.awaitWell(t, 3)
			r.machines["birch"].Shell("ls " + nodefs.StateDir + "/backups/daily-*").OK(t)
		}},
		namedStep{"a lost quorum", func(t *testing.T) {
			r.Raftup("recover", "--yes").Fails(t, "has its quorum")
			// Under load, the last writes might not have reached the survivor.
			load.Pause(func() {
				r.awaitWrite(t)
				r.machines["birch"].PowerOff(t)
				r.machines["cedar"].PowerOff(t)
				harness.Eventually(t, "advice", func() error { return harness.Contains(r.Raftup("status").Stdout, "raftup recover") })
				t.Log(other.raftup("recover", "--yes").OK(t))
			})
			r.Kubectl("create", "configmap", "afterwards").OK(t)
			// Together they would have a quorum of the old data.
			returning := []*harness.Machine{r.machines["birch"], r.machines["cedar"]}
			for _, machine := range returning {
				harness.Must(t, os.Truncate(machine.Root+"/var/log/raftup/etcd.log", 0))
				machine.Boot(t)
			}
			r.awaitMembers(t)
			for _, machine := range returning {
				starts := machine.Shell(`grep -o '"member-initialized":[a-z]*' /var/log/raftup/etcd.log`).OK(t)
				if !strings.HasPrefix(starts, `"member-initialized":false`) {
					t.Errorf("etcd on %s has started with its old data: %s", machine.Name, starts)
				}
			}
			r.awaitWell(t, 3)
			r.Kubectl("get", "configmap", "afterwards").OK(t)
		}},
		namedStep{"upgrade", func(t *testing.T) {
			next := harness.NextRelease(t)
			id, err := release.IDOf(next)
			harness.Must(t, err)
			t.Log(harness.Run(harness.With(next, other.command("upgrade", "--yes"))).OK(t))
			for _, machine := range r.machines {
				harness.Must(t, harness.Contains(machine.Shell("readlink "+nodefs.BinDir).OK(t), id))
			}
			r.awaitWell(t, 3)
		}},
	)
	t.Run("every control plane is lost", func(t *testing.T) {
		r.Raftup("delete").OK(t)
		r.Raftup("backup", "restore", file, "--machine", "none").Fails(t, "raftup connect")
		for _, machine := range r.machines {
			machine.PowerOff(t)
		}
		r.Raftup("backup", "restore", file, "--machine", "none").OK(t)
		r.Reattach(t)
		for _, machine := range r.machines {
			machine.Reinstall(t)
		}
		harness.Run(r.lab.Enroll(r.Cluster, append([]string{"--control-plane"}, trioNames...)...)).OK(t)
		r.Raftup("detach").OK(t)
		r.Reattach(t)
		r.awaitWell(t, 3)
		r.Kubectl("get", "configmap", "load-0").OK(t)
		harness.Must(t, harness.Contains(r.REST.Host, "//"+rackName+":"))
	})
}

func (r *trio) awaitMembers(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "three members of etcd", func() error {
		for _, machine := range r.Spec(t).ControlPlaneMachines() {
			members, err := keeperapi.ListMembers.Call(t.Context(), keeperapi.ConnectTo(r.Folder, machine), rpc.Nothing{})
			if err != nil || len(members) != 3 || slices.ContainsFunc(members, func(member agentapi.Member) bool { return member.Learner || !member.Healthy }) {
				return fmt.Errorf("%s has %+v: %w", machine.Name, members, err)
			}
		}
		return nil
	})
}
