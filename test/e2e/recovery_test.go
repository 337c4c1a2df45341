package e2e

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func pidOf(t *testing.T, program process.Record) (pid int) {
	t.Helper()
	harness.Eventually(t, program.Name+" to run", func() (err error) {
		if pid, err = program.PID(); pid == 0 {
			return errors.Join(err, process.ErrNotRunning)
		}
		return nil
	})
	return pid
}

// ageCertificates replaces a node's certificates with ones that were issued long ago, in place of moving the clock.
func ageCertificates(t *testing.T, c *harness.Cluster, node string, purposes []identity.Purpose, age time.Duration) {
	t.Helper()
	authority, err := identity.AuthorityDir(c.Folder.AuthorityDir()).Cluster()
	harness.Must(t, err)
	for _, purpose := range purposes {
		path := credentialsOf(c, node).Pair(purpose)
		current, err := pki.LoadPair(path)
		harness.Must(t, err)
		subject := pki.Subject{User: current.Leaf.Subject.CommonName, Groups: current.Leaf.Subject.Organization, Names: current.Leaf.DNSNames}
		old, err := authority.Issue(subject, time.Now().Add(-age), identity.LeafLifetime)
		harness.Must(t, err)
		harness.Must(t, old.Write(path))
	}
}

func TestRunningClusterHealsItself(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--workers", "1", "--disable", "operator,metrics-server")
	worker, controlPlane := c.Folder.Node("worker-1"), c.Folder.Node("control-plane")
	server := c.CreatePod(t, helloPod("default", "server", "worker-1"))
	exposePod(t, c, server, corev1.ServiceTypeClusterIP, 8080)
	client := c.RunPod(t, harness.Pod("default", "client", "worker-1", "echo $RANDOM$RANDOM > /tmp/life; "+harness.Idle))
	c.AwaitOutput(t, client, "timeout 3 wget -qO- http://server", "Hello")
	life := c.Exec(client, "cat /tmp/life").OK(t)
	requireSamePods := func(t *testing.T) {
		t.Helper()
		c.AwaitOutput(t, client, "timeout 3 wget -qO- http://server && cat /tmp/life", life)
	}

	t.Run("the keeper and agents adopt what runs", func(t *testing.T) {
		etcd, kubelet := pidOf(t, controlPlane.Program(nodefs.Etcd)), pidOf(t, worker.Program(nodefs.Kubelet))
		for _, program := range []process.Record{c.Folder.Keeper(), worker.Program(nodefs.Agent), controlPlane.Program(nodefs.Agent)} {
			harness.Kill(t, program)
			pidOf(t, program)
		}
		requireSamePods(t)
		if etcd != pidOf(t, controlPlane.Program(nodefs.Etcd)) || kubelet != pidOf(t, worker.Program(nodefs.Kubelet)) {
			t.Error("a component was restarted with its agent")
		}
		harness.Must(t, harness.Contains(c.Raftup("status").OK(t), "keeper restarted 1x"))
	})

	t.Run("components are restarted", func(t *testing.T) {
		for _, program := range []process.Record{
			worker.Program(nodefs.Containerd), worker.Program(nodefs.Kubelet), worker.Program(nodefs.Proxy),
			controlPlane.Program(nodefs.Etcd), controlPlane.Program(nodefs.APIServer),
		} {
			harness.Kill(t, program)
			pidOf(t, program)
		}
		requireSamePods(t)
	})

	t.Run("logs are rotated", func(t *testing.T) {
		for _, program := range []process.Record{worker.Program(nodefs.Kubelet), c.Folder.Keeper()} {
			harness.Must(t, os.Truncate(program.LogFile, process.MaxLogSize+1))
			harness.Eventually(t, "the log of "+program.Name+" to shrink", func() error {
				if info, err := os.Stat(program.LogFile); err != nil || info.Size() > process.MaxLogSize {
					return errors.Join(err, errors.New("it is still large"))
				}
				return os.Remove(program.LogFile + ".1")
			})
		}
	})

	t.Run("certificates are renewed after a long sleep", func(t *testing.T) {
		const thirteenMonths = 395 * 24 * time.Hour
		kubelet := pidOf(t, worker.Program(nodefs.Kubelet))
		ageCertificates(t, c, "control-plane", identity.AllPurposes(), thirteenMonths)
		ageCertificates(t, c, "worker-1", identity.NodePurposes, thirteenMonths)
		harness.Eventually(t, "the worker to join again", func() error {
			if condition, expires := credentialsOf(c, "worker-1").Check(identity.NodePurposes, time.Now()); condition != identity.Fresh {
				return fmt.Errorf("its certificates expire at %s", expires)
			} else if pidOf(t, worker.Program(nodefs.Kubelet)) == kubelet {
				return errors.New("its kubelet still has connections from before")
			}
			return nil
		})
		requireSamePods(t)
	})

	t.Run("a sandbox is booted again", func(t *testing.T) {
		harness.Kill(t, c.Folder.Sandbox("worker-1"))
		c.AwaitOutput(t, client, fmt.Sprintf(`test "$(cat /tmp/life)" != %s && timeout 3 wget -qO- http://server`, life), "Hello")
	})
}
