package harness

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

// Slurm is a real Slurm cluster on loopback, named lab, with one partition named gpu.
type Slurm struct {
	// Dir holds its state and its jobs' output.
	Dir string

	controller *Background
}

// SlurmSetup describes a Slurm cluster. All that it does not set, and that this machine does not demand, is Slurm's default.
type SlurmSetup struct {
	// Parent is the folder in which Dir is made.
	Parent string
	// Port is the controller's, and Nodes has each slurmd's, on loopback.
	Port  string
	Nodes map[string]string
	// Accounting also runs MariaDB and slurmdbd.
	Accounting bool
	// Settings are further lines of slurm.conf.
	Settings []string
}

// StartSlurm runs a controller, and a slurmd for each node, until the test ends.
func StartSlurm(t testing.TB, accounting bool, nodes ...string) *Slurm {
	t.Helper()
	// It starts jobs at once, and bears with a loaded machine.
	setup := SlurmSetup{Parent: Scratch(), Port: FreePort(t), Nodes: map[string]string{}, Accounting: accounting, Settings: []string{
		"SchedulerParameters=batch_sched_delay=0,bf_interval=1,sched_interval=1", "MessageTimeout=60",
	}}
	for _, node := range nodes {
		setup.Nodes[node] = FreePort(t)
	}
	s := StartSlurmController(t, setup)
	for _, node := range nodes {
		s.daemon(t, "slurmd", "-D", "-N", node)
	}
	s.AwaitIdle(t, nodes...)
	t.Cleanup(func() { s.Run("scancel", "--full", "--signal=KILL", "--user=root") })
	return s
}

// StartSlurmController runs munged and slurmctld until the test ends, and leaves each slurmd to the caller.
func StartSlurmController(t testing.TB, setup SlurmSetup) *Slurm {
	t.Helper()
	dir, err := os.MkdirTemp(setup.Parent, "slurm-")
	Must(t, err)
	s := &Slurm{Dir: dir}
	// Slurm's resolver calls find nothing while 127.0.0.1 is the only address.
	loopback, err := netlink.LinkByName("lo")
	Must(t, err)
	Must(t, netlink.AddrReplace(loopback, &netlink.Addr{IPNet: netlink.NewIPNet(net.IPv4(127, 0, 0, 2))}))

	s.write(t, "munge.key", rand.Text()+rand.Text())
	s.daemon(t, "munged", "--foreground", "--force", "--key-file="+dir+"/munge.key", "--socket="+dir+"/munge.sock", "--pid-file="+dir+"/munge.pid", "--seed-file="+dir+"/munge.seed")
	Eventually(t, "munged", func() error { return s.Run("munge", "--no-input", "--socket="+dir+"/munge.sock").Err() })
	settings := append([]string{
		"ClusterName=lab", "SlurmctldHost=localhost", "SlurmctldPort=" + setup.Port, "SlurmUser=root", "AuthInfo=socket=" + dir + "/munge.sock",
		"StateSaveLocation=" + dir, "SlurmdSpoolDir=" + dir + "/spool-%n", "SlurmctldPidFile=" + dir + "/slurmctld.pid", "SlurmdPidFile=" + dir + "/%n.pid",
		// Nothing here touches cgroups or depends on the machine's size.
		"ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none", "MpiDefault=none", "SlurmdParameters=config_overrides",
		"SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU", "MailProg=/bin/true", "PartitionName=gpu Nodes=ALL Default=YES",
	}, setup.Settings...)
	for _, node := range slices.Sorted(maps.Keys(setup.Nodes)) {
		settings = append(settings, fmt.Sprintf("NodeName=%s NodeAddr=127.0.0.1 NodeHostname=localhost Port=%s CPUs=8", node, setup.Nodes[node]))
	}
	if setup.Accounting {
		settings = append(settings, s.startAccounting(t)...)
	}
	s.write(t, "slurm.conf", settings...)
	s.StartController(t)
	return s
}

// StartController runs slurmctld, with further arguments, and waits until it answers.
func (s *Slurm) StartController(t testing.TB, args ...string) {
	t.Helper()
	s.controller = StartBackground(t, s.command("slurmctld", append([]string{"-D"}, args...)...))
	Eventually(t, "slurmctld", func() error { return s.Run("sinfo").Err() })
}

// StopController ends slurmctld.
func (s *Slurm) StopController(t testing.TB) {
	t.Helper()
	Must(t, s.controller.Stop(syscall.SIGTERM))
}

// AwaitIdle waits until nodes are ready for jobs.
func (s *Slurm) AwaitIdle(t testing.TB, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		Eventually(t, "Slurm's node "+node, func() error {
			return Contains(s.Run("sinfo", "--noheader", "--nodes="+node, "--format=%T").Stdout, "idle\n")
		})
	}
}

// ConfigVia writes a configuration for a slurmd that reaches the controller at another address, and returns its path.
func (s *Slurm) ConfigVia(t testing.TB, address string) string {
	t.Helper()
	config, err := os.ReadFile(s.Config())
	Must(t, err)
	s.write(t, "remote.conf", strings.Replace(string(config), "SlurmctldHost=localhost", "SlurmctldHost=localhost("+address+")", 1))
	return filepath.Join(s.Dir, "remote.conf")
}

// startAccounting returns the settings with which the controller uses it. As at many sites, ordinary users may ask only about short spans.
func (s *Slurm) startAccounting(t testing.TB) []string {
	databasePort, port := FreePort(t), FreePort(t)
	database := []string{"--no-defaults", "--user=root", "--datadir=" + s.Dir + "/db", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"}
	s.Run("mariadb-install-db", append(database, "--skip-test-db")...).OK(t)
	s.daemon(t, "mariadbd", append(database, "--socket="+s.Dir+"/db.sock", "--bind-address=127.0.0.1", "--port="+databasePort, "--skip-grant-tables")...)
	awaitPort(t, "MariaDB", databasePort)
	s.write(t, "slurmdbd.conf", "AuthInfo=socket="+s.Dir+"/munge.sock", "DbdHost=localhost", "DbdPort="+port, "SlurmUser=root", "PidFile="+s.Dir+"/slurmdbd.pid",
		"StorageType=accounting_storage/mysql", "StorageHost=127.0.0.1", "StoragePort="+databasePort, "StorageUser=root", "MaxQueryTimeRange=06:00:00")
	s.daemon(t, "slurmdbd", "-D")
	awaitPort(t, "slurmdbd", port)
	return []string{
		"AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost=localhost",
		"AccountingStoragePort=" + port, "AccountingStoragePass=" + s.Dir + "/munge.sock",
	}
}

func awaitPort(t testing.TB, what, port string) {
	Eventually(t, what, func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err == nil {
			conn.Close()
		}
		return err
	})
}

// Config is the value of SLURM_CONF that leads to this cluster.
func (s *Slurm) Config() string { return filepath.Join(s.Dir, "slurm.conf") }

// Use makes a command's own calls of Slurm reach this cluster.
func (s *Slurm) Use(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Environ(), "SLURM_CONF="+s.Config())
	return cmd
}

// Run runs one of Slurm's commands.
func (s *Slurm) Run(name string, args ...string) Result { return Run(s.command(name, args...)) }

// Submit runs sbatch, and returns the job's id.
func (s *Slurm) Submit(t testing.TB, script string, args ...string) string {
	t.Helper()
	return s.Run("sbatch", append(append([]string{"--parsable"}, args...), "--wrap", script)...).OK(t)
}

// AwaitJob waits until a job is in a state.
func (s *Slurm) AwaitJob(t testing.TB, id, state string) {
	t.Helper()
	Eventually(t, "job "+id+" to be "+state, func() error {
		return Contains(s.Run("squeue", "--noheader", "--states=all", "--format=%T", "--jobs="+id).Stdout, state)
	})
}

func (s *Slurm) command(name string, args ...string) *exec.Cmd {
	// Daemons are not on every PATH.
	if _, err := exec.LookPath(name); err != nil {
		name = "/usr/sbin/" + name
	}
	cmd := exec.Command(name, args...)
	cmd.Dir = s.Dir
	return s.Use(cmd)
}

func (s *Slurm) write(t testing.TB, name string, lines ...string) {
	Must(t, os.WriteFile(filepath.Join(s.Dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

func (s *Slurm) daemon(t testing.TB, name string, args ...string) {
	StartBackground(t, s.command(name, args...))
}
