package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

const (
	rackSubnet  = "198.18.1"
	rackAddress = rackSubnet + ".100"
)

var trioNames = []string{"ash", "birch", "cedar"}

// trio is a cluster that has, or is about to get, three machines as its control planes.
type trio struct {
	*harness.Cluster
	lab      *harness.Lab
	subnet   *harness.Subnet
	machines map[string]*harness.Machine
}

func newTrio(t *testing.T) *trio {
	r := &trio{lab: harness.NewLab(t), machines: map[string]*harness.Machine{}}
	r.subnet = r.lab.Subnet(t, rackSubnet, 1500)
	for i, name := range trioNames {
		r.machines[name] = r.lab.Machine(t, name, r.subnet, 11+i)
	}
	return r
}

// createTrio makes a cluster on the three machines alone, with further arguments of create, which may give another --api-address.
func createTrio(t *testing.T, args ...string) *trio {
	r, inventory := newTrio(t), filepath.Join(t.TempDir(), "machines.txt")
	harness.Must(t, os.WriteFile(inventory, []byte(strings.Join(trioNames, "\n")), 0o644))
	r.Cluster = harness.Create(t, append([]string{"--inventory", inventory, "--api-address", rackAddress, "--ssh-config", r.lab.Config, "--accept-new-host-key"}, args...)...)
	return r
}

// holder is the machine that has the API's address.
func (r *trio) holder(t *testing.T) (holder *harness.Machine) {
	t.Helper()
	harness.Eventually(t, "one machine to hold "+rackAddress, func() error {
		var holders []string
		for name, machine := range r.machines {
			if strings.Contains(machine.Shell("ip -o address show dev eth0 up").Stdout, rackAddress+"/") {
				holder, holders = machine, append(holders, name)
			}
		}
		if len(holders) != 1 {
			return fmt.Errorf("these do: %v", holders)
		}
		return nil
	})
	return holder
}

// awaitWrite returns how long it took until the API took a write from a new client.
func (r *trio) awaitWrite(t *testing.T) time.Duration {
	t.Helper()
	began := time.Now()
	harness.Eventually(t, "the API to take a write", func() error {
		config := rest.CopyConfig(r.REST)
		config.Timeout, config.Dial = time.Second, new(net.Dialer).DialContext
		api, err := kubernetes.NewForConfig(config)
		if err == nil {
			_, err = api.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"}}, metav1.CreateOptions{})
		}
		return err
	})
	return time.Since(began).Round(100 * time.Millisecond)
}

// awaitWell waits until so many nodes are Ready, and status has no warning.
func (r *trio) awaitWell(t *testing.T, nodes int) {
	t.Helper()
	harness.Eventually(t, "the cluster to be well", func() error {
		status := harness.DecodeJSON[cluster.Status](t, r.Raftup("status", "-o", "json"))
		if status.Problem != "" || len(status.Warnings) > 0 || len(status.Nodes) != nodes || status.Database == nil ||
			slices.ContainsFunc(status.Nodes, func(node cluster.NodeStatus) bool { return node.State != cluster.NodeReady }) {
			return errors.New(r.Raftup("status").Stdout)
		}
		return nil
	})
}

// containers lists every container that runs, so that a restart shows.
func (r *trio) containers(t *testing.T) string {
	t.Helper()
	pods, err := r.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	var list strings.Builder
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			if pod.DeletionTimestamp == nil {
				fmt.Fprintln(&list, pod.Name, container.ContainerID)
			}
		}
	}
	return list.String()
}

// computer is another administrator's, with a state folder, a kubeconfig and SSH aliases of its own.
type computer struct{ dir, sshConfig string }

func (r *trio) newComputer(t *testing.T) computer {
	c := computer{dir: t.TempDir()}
	c.sshConfig = filepath.Join(c.dir, "ssh_config")
	harness.Must(t, os.WriteFile(c.sshConfig, fmt.Appendf(nil, "Host door\n  HostName %s.12\nHost *\n  User %s\n  IdentityFile %q\n  IdentityAgent none\n"+
		"  UserKnownHostsFile %q\n  GlobalKnownHostsFile /dev/null\n", rackSubnet, harness.SudoUser, r.lab.Key, filepath.Join(c.dir, "known_hosts")), 0o644))
	c.raftup("connect", "door", "--ssh-config", c.sshConfig, "--accept-new-host-key").OK(t)
	return c
}

func (c computer) command(args ...string) *exec.Cmd {
	cmd := harness.Command(args...)
	cmd.Env = append(cmd.Environ(), home.Variable+"="+filepath.Join(c.dir, "home"), "KUBECONFIG="+filepath.Join(c.dir, "kubeconfig"), "RAFTUP_NAME=rack")
	return cmd
}

func (c computer) raftup(args ...string) harness.Result { return harness.Run(c.command(args...)) }

// inSteps stops at the first step that fails, and checks the load after each.
func inSteps(t *testing.T, load *harness.Load, steps ...namedStep) {
	for _, step := range steps {
		if !t.Run(step.name, func(t *testing.T) { step.run(t); load.Check(t) }) {
			t.FailNow()
		}
	}
}

type namedStep struct {
	name string
	run  func(*testing.T)
}

func TestMoveFromLaptopToRackAsRoot(t *testing.T) {
	r := newTrio(t)
	r.Cluster = harness.Create(t, "--port", "18443:30080")
	harness.Run(r.lab.Enroll(r.Cluster, "ash")).OK(t)
	load := harness.StartLoad(t, r.Cluster, "ash")
	inSteps(t, load,
		namedStep{"enroll", func(t *testing.T) {
			r.Raftup("detach").Fails(t, "no machine is a control plane")
			args := append([]string{"--control-plane"}, trioNames...)
			cut := harness.StartBackground(t, r.lab.Enroll(r.Cluster, args...))
			harness.Eventually(t, "birch's turn", func() error { _, err := os.Stat(r.machines["birch"].Root + nodefs.AuthorityDir); return err })
			_ = cut.Stop(syscall.SIGKILL) // It ends by that signal.
			r.awaitWrite(t)
			harness.Run(r.lab.Enroll(r.Cluster, args...)).OK(t)
		}},
		namedStep{"detach", r.detach},
		namedStep{"another administrator", r.manageFromElsewhere},
		namedStep{"failover", func(t *testing.T) {
			before, lost := r.containers(t), r.holder(t)
			lost.Unplug(t)
			t.Logf("with %s cut off, the API took a write after %s", lost.Name, r.awaitWrite(t))
			lost.Plug(t)
			r.awaitWell(t, 3)
			if after := r.containers(t); after != before {
				t.Errorf("the containers were\n%s\nand are\n%s", before, after)
			}
		}},
	)
	t.Run("alerts", r.alertOnALostNode)
}

func (r *trio) detach(t *testing.T) {
	r.Raftup("mount", "add", t.TempDir()+":/srv/shown").OK(t)
	r.Raftup("detach").Fails(t, "port 18443 is published", "has mounts or devices", "--api-address", "Nothing was changed")
	r.Raftup("mount", "remove", "/srv/shown").OK(t)
	r.Raftup("port", "remove", "18443").OK(t)
	r.Raftup("detach", "--api-address", rackAddress).OK(t)
	r.Reattach(t)
	r.Raftup("detach").OK(t)
	if r.Folder.Init().Running() || !strings.Contains(r.REST.Host, rackAddress) {
		t.Errorf("the keeper runs: %t; the API is at %s", r.Folder.Init().Running(), r.REST.Host)
	}
	if keys := harness.Run(exec.Command("grep", "-rlE", `PRIVATE KEY|"private"`, r.Folder.Dir)).Stdout; keys != "" {
		t.Errorf("keys are left in %s", keys)
	}
	if server := r.Kubectl("config", "view", "--kubeconfig", os.Getenv("KUBECONFIG"), "--context", "raftup-"+r.Name, "--minify").OK(t); !strings.Contains(server, rackAddress) {
		t.Errorf("the user's kubeconfig has %s", server)
	}
	r.Raftup("stop").Fails(t, "runs on machines alone")
	r.awaitWell(t, 3)
	// The image was loaded before birch had joined.
	r.AwaitOutput(t, r.RunPod(t, harness.Pod("default", "asker", "birch", harness.Idle)), "timeout 2 nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null && echo answered", "answered")
}

func (r *trio) manageFromElsewhere(t *testing.T) {
	other := r.newComputer(t)
	harness.Must(t, harness.Contains(other.raftup("status").OK(t), "cedar"))
	if name := other.raftup("node", "shell", "birch", "--", "hostname").OK(t); name != "birch" {
		t.Errorf("the shell was on %q", name)
	}
	kubeconfig := filepath.Join(other.dir, "ada")
	harness.Must(t, os.WriteFile(kubeconfig, []byte(other.raftup("user", "add", "ada").OK(t)), 0o600))
	other.raftup("kubectl", "--kubeconfig", kubeconfig, "--context", "ada@raftup-rack", "get", "pods").OK(t)
	r.Raftup("user", "remove", "ada").OK(t)
	r.awaitWrite(t)
	other.raftup("kubectl", "--kubeconfig", kubeconfig, "--context", "ada@raftup-rack", "get", "pods").Fails(t, "revoked")
	other.raftup("configure", "--node", "cedar", "--label", "rack=2").OK(t)
	r.Kubectl("get", "nodes", "--selector", "rack=2", "-o", "jsonpath={.items[0].metadata.name}").OK(t)
	other.raftup("delete").OK(t)
}
