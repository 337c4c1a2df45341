package harness

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
)

// Slurm is a real Slurm cluster on loopback, named lab, with one partition named gpu.
type Slurm struct {
	// Dir holds its state and its jobs' output.
	Dir string
}

// StartSlurm runs munged, slurmctld and a slurmd for each node until the test ends.
// With accounting, it also runs MariaDB and slurmdbd.
func StartSlurm(t testing.TB, accounting bool, nodes ...string) *Slurm {
	t.Helper()
	dir, err := os.MkdirTemp(Scratch(), "slurm-")
	Must(t, err)
	s := &Slurm{Dir: dir}
	// Slurm's resolver calls find nothing while 127.0.0.1 is the only address.
	loopback, err := netlink.LinkByName("lo")
	Must(t, err)
	Must(t, netlink.AddrReplace(loopback, &netlink.Addr{IPNet: netlink.NewIPNet(net.IPv4(127, 0, 0, 2))}))

	s.write(t, "munge.key", rand.Text()+rand.Text())
	s.daemon(t, "munged", "--foreground", "--force", "--key-file="+dir+"/munge.key", "--socket="+dir+"/munge.sock", "--pid-file="+dir+"/munge.pid", "--seed-file="+dir+"/munge.seed")
	Eventually(t, "munged", func() error { return s.Run("munge", "--no-input", "--socket="+dir+"/munge.sock").Err() })
	settings := []string{
		"ClusterName=lab", "SlurmctldHost=localhost", "SlurmctldPort=" + FreePort(t), "SlurmUser=root", "AuthInfo=socket=" + dir + "/munge.sock",
		"StateSaveLocation=" + dir, "SlurmdSpoolDir=" + dir + "/spool-%n", "SlurmctldPidFile=" + dir + "/slurmctld.pid", "SlurmdPidFile=" + dir + "/%n.pid",
		// Nothing here touches cgroups or depends on the machine's size.
		"ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none", "MpiDefault=none", "SlurmdParameters=config_overrides",
		"SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU", "SchedulerParameters=batch_sched_delay=0,bf_interval=1,sched_interval=1",
		"JobRequeue=0", "MessageTimeout=60", "MailProg=/bin/true", "PartitionName=gpu Nodes=ALL Default=YES",
	}
	for _, node := range nodes {
		settings = append(settings, fmt.Sprintf("NodeName=%s NodeAddr=127.0.0.1 NodeHostname=localhost Port=%s CPUs=8", node, FreePort(t)))
	}
	if accounting {
		settings = append(settings, s.startAccounting(t)...)
	}
	s.write(t, "slurm.conf", settings...)
	s.daemon(t, "slurmctld", "-D")
	for _, node := range nodes {
		s.daemon(t, "slurmd", "-D", "-N", node)
	}
	Eventually(t, "Slurm's nodes", func() error {
		if result := s.Run("sinfo", "--noheader", "--Node", "--format=%T"); strings.Count(result.Stdout, "idle\n") != len(nodes) {
			return errors.New(result.String())
		}
		return nil
	})
	t.Cleanup(func() { s.Run("scancel", "--full", "--signal=KILL", "--user=root") })
	return s
}

// startAccounting returns the settings with which the controller uses it.
func (s *Slurm) startAccounting(t testing.TB) []string {
	databasePort, port := FreePort(t), FreePort(t)
	database := []string{"--no-defaults", "--user=root", "--datadir=" + s.Dir + "/db", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"}
	s.Run("mariadb-install-db", append(database, "--skip-test-db")...).OK(t)
	s.daemon(t, "mariadbd", append(database, "--socket="+s.Dir+"/db.sock", "--bind-address=127.0.0.1", "--port="+databasePort, "--skip-grant-tables")...)
	awaitPort(t, "MariaDB", databasePort)
	s.write(t, "slurmdbd.conf", "AuthInfo=socket="+s.Dir+"/munge.sock", "DbdHost=localhost", "DbdPort="+port, "SlurmUser=root", "PidFile="+s.Dir+"/slurmdbd.pid",
		"StorageType=accounting_storage/mysql", "StorageHost=127.0.0.1", "StoragePort="+databasePort, "StorageUser=root")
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
