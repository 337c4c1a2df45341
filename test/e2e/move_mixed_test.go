package e2e

import (
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/test/harness"
)

func TestLongKindFileWithThreeControlPlanesMovesToAMachine(t *testing.T) {
	r, name := newTrio(t), harness.NewName(t)
	user := append(newKindUser(t, ""), "N="+name)
	user.want(t, `kind create cluster --config - <<-EOF
		{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, name: $N, nodes: [{role: control-plane}, {role: control-plane}, {role: control-plane}]}
		EOF`, "")
	r.Cluster = harness.Attach(t, name)
	user.want(t, "kind get nodes -n $N", strings.ReplaceAll("N-control-plane\nN-control-plane2\nN-control-plane3", "N", name))
	r.AwaitMembers(t, 3)
	harness.Run(r.lab.Enroll(r.Cluster, "ash")).OK(t)
	load, next := harness.StartLoad(t, r.Cluster, "ash"), harness.NextRelease(t)
	inSteps(t, load,
		namedStep{"exec with one away", func(t *testing.T) {
			thaw := r.Freeze(t, name+"-control-plane")
			r.AwaitWrite(t, time.Now())
			r.Raftup("exec", "--", "bash", "-c", `exec -a kubectl "$0" create configmap from-inside`, harness.Executable()).OK(t)
			thaw()
			r.AwaitMembers(t, 3)
		}},
		namedStep{"sandboxes and a machine", func(t *testing.T) {
			harness.Run(r.lab.Enroll(r.Cluster, "--control-plane", "birch")).OK(t)
			r.Raftup("stop").OK(t)
			r.Raftup("start").OK(t)
			r.Raftup("node", "remove", name+"-control-plane3").OK(t)
			r.AwaitMembers(t, 3)
		}},
		namedStep{"upgrade", func(t *testing.T) {
			t.Log(harness.Run(harness.With(next, harness.Command("upgrade", "--yes", "--name", name))).OK(t))
			r.awaitWell(t, 4)
		}},
		namedStep{"detach", func(t *testing.T) {
			r.Raftup("detach").OK(t)
			r.Reattach(t)
			r.awaitWell(t, 2)
			r.Kubectl("get", "configmap", "from-inside").OK(t)
		}},
	)
}
