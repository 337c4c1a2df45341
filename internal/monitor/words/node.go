package words

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// SlurmNodeState explains a Slurm node's state.
func SlurmNodeState(nodeState slurm.NodeState) Meaning {
	const resume = "When it is fit for jobs, run `scontrol update NodeName=$ID State=RESUME`."
	switch nodeState {
	case slurm.Idle:
		return Meaning{"Idle", "is idle in Slurm", "", Fine}
	case slurm.Mixed:
		return Meaning{"Partly in use", "is partly in use in Slurm", "", Fine}
	case slurm.Allocated:
		return Meaning{"In use", "is fully in use in Slurm", "", Fine}
	case slurm.Down:
		return Meaning{"Down", "is down in Slurm", resume, Bad}
	case slurm.NotResponding:
		return Meaning{"Not responding", "does not answer Slurm", "Check that its slurmd runs and can be reached, or Slurm will set it down.", Bad}
	case slurm.Draining:
		return Meaning{"Draining", "is draining in Slurm", resume, Warning}
	case slurm.Drained:
		return Meaning{"Drained", "is drained in Slurm", resume, Warning}
	case slurm.Maintenance:
		return Meaning{"In maintenance", "is reserved for maintenance in Slurm, and takes no other jobs", "`scontrol show reservation` says until when.", Notice}
	case slurm.Rebooting:
		return Meaning{"Rebooting", "is being rebooted by Slurm", "", Notice}
	case slurm.PoweringUp:
		return Meaning{"Powering up", "is powering up", "", Notice}
	case slurm.PoweringDown:
		return Meaning{"Powering down", "is being powered down by Slurm", "", Notice}
	case slurm.PoweredDown:
		return Meaning{"Powered down", "is powered down until Slurm needs it", "", Notice}
	case "future":
		return Meaning{"Future", "is only a place kept in Slurm for a later node", "", Notice}
	case "unknown":
		return Meaning{"Unknown", "has not reported to Slurm since the controller started", "If that lasts, check that its slurmd runs.", Warning}
	}
	return Meaning{string(nodeState), "is " + string(nodeState) + " in Slurm", "See `scontrol show node $ID`.", Warning}
}

// NodeCondition explains a condition of a Kubernetes node.
func NodeCondition(c state.Condition) Meaning {
	switch {
	case !c.Trouble():
		return Meaning{c.Type, "has " + c.Type + "=" + string(c.Status), "", Fine}
	case c.Type == string(corev1.NodeReady) && c.Status == corev1.ConditionUnknown:
		return Meaning{"Lost", "stopped responding", "Check the machine's power and network, and that its kubelet runs.", Bad}
	case c.Type == string(corev1.NodeReady):
		return Meaning{"Not ready", "became not ready", "Read the kubelet's log on it.", Bad}
	}
	const drain = "Drain it with `raftup node drain $ID`, and "
	// GCM's checks go by either prefix.
	switch strings.TrimPrefix(strings.TrimPrefix(c.Type, "Gcm"), "NPD") {
	case string(corev1.NodeMemoryPressure):
		return Meaning{"Low on memory", "is low on memory, so it evicts pods", "Give its pods memory requests that match what they use.", Warning}
	case string(corev1.NodeDiskPressure):
		return Meaning{"Low on disk", "is low on disk space, so it evicts pods and takes no new ones", "Free space on its disk.", Warning}
	case string(corev1.NodePIDPressure):
		return Meaning{"Low on processes", "is running out of process ids, so it evicts pods", "Find the pod that starts so many processes.", Warning}
	case string(corev1.NodeNetworkUnavailable):
		return Meaning{"No pod network", "has no network for pods", "Check the network plugin's pod on it.", Bad}
	case "XidErrorsProblem":
		return Meaning{"GPU error", "has a GPU for which the driver logged an Xid error", "Look up the number that `dmesg | grep Xid` shows there: some mean a faulty program, others a faulty GPU.", Warning}
	case "SmiEccProblem":
		return Meaning{"GPU memory errors", "has a GPU with too many memory errors", drain + "read `nvidia-smi -q -d ECC` there.", Bad}
	case "SmiDisconnectedProblem":
		return Meaning{"GPU missing", "sees fewer GPUs than it should have", drain + "restart the machine.", Bad}
	case "ProcZombieProblem":
		return Meaning{"Zombie processes", "has dead processes that may still hold a GPU", "End their parents, or drain and restart the machine.", Warning}
	case "DcgmiNvlinkStatusProblem":
		return Meaning{"NVLink down", "has a faulty NVLink between its GPUs", drain + "read `dcgmi nvlink --link-status` there.", Bad}
	case "DcgmiDiagProblem":
		return Meaning{"GPU test failed", "failed DCGM's quick test of its GPUs", drain + "run `dcgmi diag -r 1` there.", Bad}
	case "KernelDeadlock":
		return Meaning{"Kernel stuck", "has a task stuck in its kernel", drain + "restart the machine.", Bad}
	case "ReadonlyFilesystem":
		return Meaning{"Disk read-only", "has a file system that turned read-only", drain + "check its disk.", Bad}
	}
	return Meaning{c.Type, "reports a problem", "See `kubectl describe node $ID`.", Warning}
}
