package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func suspend(t *testing.T, pid int) { harness.Must(t, syscall.Kill(pid, syscall.SIGSTOP)) }

func TestNoCommandHangsOrHalfFinishes(t *testing.T) {
	t.Parallel()
	// Nobody reads what create prints, and its shell has a low limit on open files.
	name := harness.NewName(t)
	harness.Run(exec.Command("sh", "-c", `ulimit -Sn 1024; "$0" create --name "$1" --workers 1 --disable operator,metrics-server 2>&1 | head -n 1`, harness.Executable(), name)).OK(t)
	c := harness.Attach(t, name)
	if !c.Spec(t).Complete {
		t.Fatal("a closed pipe has left half a cluster")
	}

	t.Run("pods get the hard limit on open files", func(t *testing.T) {
		var limit syscall.Rlimit
		harness.Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
		pod := c.RunPod(t, harness.Pod("default", "counter", "control-plane", harness.Idle))
		if got, want := c.Exec(pod, "ulimit -n").OK(t), fmt.Sprint(min(limit.Max, 1<<20)); got != want {
			t.Errorf("a pod may open %s files, and not %s", got, want)
		}
	})

	t.Run("a suspended shell holds up no stop", func(t *testing.T) {
		shell := harness.StartBackground(t, c.Command("node", "shell", "worker-1", "--", "sh", "-c", "echo inside; sleep 600"))
		harness.Eventually(t, "the shell", func() error { return harness.Contains(shell.Printed(), "inside") })
		suspend(t, shell.Process.Pid)
		c.Raftup("node", "stop", "worker-1", "--timeout", "20s").OK(t)
	})

	t.Run("a wait for the lock names its holder, and ends", func(t *testing.T) {
		holder := harness.StartBackground(t, c.Command("node", "start", "worker-1"))
		harness.Eventually(t, "the command to begin", func() error { return harness.Contains(holder.Log(), "Waiting for") })
		suspend(t, holder.Process.Pid)
		c.Raftup("stop", "--timeout", "2s").Fails(t, "Waiting for another raftup command", "still locked by",
			fmt.Sprintf(`"raftup node start worker-1" (process %d, which is suspended)`, holder.Process.Pid))
	})

	t.Run("a delete in the middle of a load leaves nothing", func(t *testing.T) {
		load := c.Command("load-image", "-")
		input, err := load.StdinPipe()
		harness.Must(t, err)
		loading := harness.StartBackground(t, load)
		harness.Eventually(t, "the load to begin", func() error { return harness.Contains(loading.Log(), "Reading standard input") })
		c.Raftup("delete").OK(t)
		_, _ = input.Write(imagetest.DockerLayout(markedImage(t, "late").Named("late:1")).Tar()) // It may give up early.
		input.Close()
		if err := loading.Wait(); err == nil || !strings.Contains(loading.Log(), "was deleted meanwhile") {
			t.Errorf("the load ended with %v: %s", err, loading.Log())
		}
		requireNoCluster(t, name)
	})
}

func TestLongFrozenProgramsAreReplaced(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--workers", "1", "--disable", "operator,metrics-server")
	controlPlane, worker := c.Folder.Node("control-plane"), c.Folder.Node("worker-1")
	awaitNew := func(what string, old int, current func() int) {
		harness.Eventually(t, "a new "+what, func() error {
			if pid := current(); pid == 0 || pid == old {
				return errors.New("there is none")
			}
			return nil
		})
	}
	dns := func() int { return processIn(t, c, "coredns") }
	frozenDNS := dns()
	suspend(t, frozenDNS)
	// The worker's programs come second, since it takes its agent to replace them.
	for _, programs := range [][]process.Record{
		{c.Folder.Keeper(), worker.Program(nodefs.Agent), controlPlane.Program(nodefs.Scheduler), controlPlane.Program(nodefs.ControllerManager), controlPlane.Program(nodefs.Proxy)},
		{controlPlane.Program(nodefs.Etcd), controlPlane.Program(nodefs.APIServer), worker.Program(nodefs.Containerd), worker.Program(nodefs.Kubelet)},
	} {
		frozen := map[process.Record]int{}
		for _, program := range programs {
			frozen[program] = pidOf(t, program)
			suspend(t, frozen[program])
		}
		for program, old := range frozen {
			awaitNew(program.Name, old, func() int { return pidOf(t, program) })
		}
	}
	awaitNew("CoreDNS", frozenDNS, dns)
	c.Raftup("start").OK(t)
}

// processIn returns a process of that name in the cluster's cgroup, or 0.
func processIn(t *testing.T, c *harness.Cluster, name string) int {
	processes, err := filepath.Glob("/proc/[0-9]*")
	harness.Must(t, err)
	for _, dir := range processes {
		program, _ := os.ReadFile(dir + "/comm")
		groups, _ := os.ReadFile(dir + "/cgroup")
		if string(program) == name+"\n" && strings.Contains(string(groups), "raftup-"+c.Name+"-") {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			return pid
		}
	}
	return 0
}
