package vm

import (
	"os/exec"
	"testing"

	"raftup.dev/raftup/test/harness"
)

// strictFirewall lets in only SSH, and forwards only for Docker.
const strictFirewall = `
table inet strict
delete table inet strict
table inet strict {
	chain input { type filter hook input priority 0; policy drop; iif lo accept; ct state established,related accept; tcp dport 22 accept; }
	chain forward { type filter hook forward priority 0; policy drop; iifname docker0 accept; oifname docker0 accept; }
}`

// startDockerAndFirewall has both start at boot too, and Docker serve a page.
func (g *guest) startDockerAndFirewall(t *testing.T) {
	g.write(t, "/etc/nftables.conf", strictFirewall)
	g.run(t, "sudo systemctl enable --now nftables docker && sudo docker load --input /mnt/busybox.tar && "+
		"sudo docker run --detach --name web --restart always --stop-timeout 1 --publish 8081:80 "+harness.Busybox+" sh -c 'echo from-docker >/tmp/index.html; httpd -f -h /tmp'")
	g.want(t, "sudo iptables --list-rules FORWARD | head -n 1", "-P FORWARD DROP")
	g.awaitDocker(t)
}

// fromOutside fetches a page from the guest's own network.
func fromOutside(port string) harness.Result {
	return harness.Run(exec.Command("timeout", "20", "busybox", "wget", "-qO-", "http://"+guestAddress+":"+port))
}

func (g *guest) awaitDocker(t *testing.T) {
	t.Helper()
	eventually(t, "from-docker", func() harness.Result { return fromOutside("8081") })
}

// dockerRun changes if Docker or its container starts again.
const dockerRun = "sudo docker inspect --format '{{.State.Pid}} {{.State.Running}}' web; systemctl show --property=MainPID docker containerd"

// startSlurm gives the guest a Slurm of one node, which keeps its jobs in cgroups.
func (g *guest) startSlurm(t *testing.T) {
	g.write(t, "/etc/slurm/slurm.conf", `
ClusterName=lab
SlurmctldHost=guest(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/cgroup
MpiDefault=none
MessageTimeout=100
ReturnToService=2
NodeName=guest NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=guest Default=YES`)
	g.run(t, "sudo touch /etc/slurm/cgroup.conf && sudo systemctl enable --now munge slurmctld slurmd")
}

// startJob returns a script that fails unless the job still runs.
func (g *guest) startJob(t *testing.T) string {
	g.await(t, "scancel --me && sinfo --noheader --format %T", "idle")
	job := g.run(t, "sbatch --parsable --no-requeue --wrap 'exec sleep 77777'")
	runs := "squeue --noheader --format %T --job " + job + " | grep -x RUNNING && pgrep -fx 'sleep 77777'"
	g.await(t, runs, "")
	return runs
}
