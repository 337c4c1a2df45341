package e2e

import (
	"strings"
	"testing"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/test/harness"
)

func TestDrainWaitsForSlurmAsRoot(t *testing.T) {
	slurm, c := harness.StartSlurm(t, false, "worker-1", "worker-2"), harness.Create(t, "--workers", "2")
	run := func(args ...string) harness.Result { return harness.Run(slurm.Use(c.Command(args...))) }
	expect := func(node, want string) {
		t.Helper()
		cordoned := c.Kubectl("get", "node", node, "-o", "jsonpath={.spec.unschedulable}").OK(t)
		if got := cordoned + "," + slurm.Run("sinfo", "--noheader", "--nodes", node, "--format", "%E").OK(t); got != want {
			t.Errorf("%s stands as %q, want %q", node, got, want)
		}
	}
	load := harness.StartLoad(t, c, "worker-1")
	load.Replaceable(t)
	c.Kubectl("cordon", "worker-2").OK(t)
	slurm.Run("scontrol", "update", "NodeName=worker-2", "State=DRAIN", "Reason=bad fan").OK(t)
	harness.Must(t, harness.Contains(run("node", "drain", "worker-2").Stderr, `"bad fan"`))
	harness.Must(t, harness.Contains(run("node", "resume", "worker-2").Stderr, "stays cordoned"))
	expect("worker-2", "true,bad fan")

	c.RunPod(t, harness.Pod("default", "bare", "worker-1", harness.Idle))
	run("node", "drain", "worker-1").Fails(t, "default/bare", "--force")
	expect("worker-1", ",none")
	c.Kubectl("delete", "pod", "bare").OK(t)

	c.Kubectl("create", "deployment", "web", "--image", image.Hello).OK(t)
	c.Kubectl("rollout", "status", "deployment/web").OK(t)
	job := slurm.Submit(t, "sleep 600", "--nodelist", "worker-1")
	slurm.AwaitJob(t, job, "RUNNING")
	drain := harness.StartBackground(t, slurm.Use(c.Command("node", "drain", "worker-1")))
	harness.Eventually(t, "the job to be named", func() error { return harness.Contains(drain.Log(), "Still running on worker-1: job "+job) })
	expect("worker-1", "true,raftup: node drain")
	onNode := func() string {
		return c.Kubectl("get", "pods", "--field-selector", "spec.nodeName=worker-1", "-o", "name").OK(t)
	}
	harness.Must(t, harness.Contains(onNode(), "web-"))
	load.Check(t)
	slurm.Run("scancel", job).OK(t)
	harness.Eventually(t, "the drain to end", func() error { return harness.Contains(drain.Printed(), "Drained worker-1") })
	if left := onNode(); strings.Contains(left, "web-") {
		t.Errorf("%s is left", left)
	}
	run("node", "resume", "worker-1").OK(t)
	expect("worker-1", ",none")
	load.CheckReplaced(t)
}

func TestDrainFindsANodeThatSlurmNamesOtherwiseAsRoot(t *testing.T) {
	slurm, c := harness.StartSlurm(t, false, "n001"), harness.Create(t, "--disable", "operator,metrics-server")
	drain := func() { harness.Run(slurm.Use(c.Command("node", "drain", "control-plane"))).OK(t) }
	state := func() string { return slurm.Run("sinfo", "--noheader", "--format=%T").OK(t) }
	if drain(); state() != "idle" {
		t.Errorf("another host's node is %s", state())
	}
	// That is the host of every node in this Slurm.
	c.Kubectl("label", "node", "control-plane", "slinky.slurm.net/slurm-nodename=localhost").OK(t)
	if drain(); state() != "drained" {
		t.Errorf("the node is %s", state())
	}
}

func TestDrainRefusesAHostOfSeveralSlurmNodesAsRoot(t *testing.T) {
	slurm, c := harness.StartSlurm(t, false, "n001", "n002"), harness.Create(t, "--disable", "operator,metrics-server")
	node := func(args ...string) harness.Result {
		return harness.Run(slurm.Use(c.Command(append([]string{"node"}, args...)...)))
	}
	c.Kubectl("label", "node", "control-plane", "slinky.slurm.net/slurm-nodename=localhost").OK(t)
	node("drain", "control-plane").Fails(t, "is several nodes in Slurm", "n001, n002")
	node("drain", "control-plane", "--force").OK(t)
	node("resume", "control-plane").OK(t)
	if cordoned := c.Kubectl("get", "node", "control-plane", "-o", "jsonpath={.spec.unschedulable}").OK(t); cordoned != "" {
		t.Error("the node is still cordoned")
	}
}
