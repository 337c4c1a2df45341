package words

import "raftup.dev/raftup/internal/monitor/slurm"

const (
	release      = "When it is ready to run, release it with `scontrol release $ID`."
	submitAgain  = "Submit it again."
	jobLog       = "Read its output, which is in slurm-$ID.out unless it named another file."
	askSlurmLogs = "An administrator can find more in the logs of slurmctld and slurmd."
)

// JobState explains a job's state.
func JobState(state slurm.JobState) Meaning {
	switch state {
	case slurm.Pending:
		return Meaning{"Pending", "is pending", "", Notice}
	case slurm.Running:
		return Meaning{"Running", "is running", "", Fine}
	case slurm.Completed:
		return Meaning{"Completed", "completed", "", Fine}
	case slurm.Failed:
		return Meaning{"Failed", "failed", jobLog, Bad}
	case slurm.Cancelled:
		return Meaning{"Cancelled", "was cancelled", "", Notice}
	case slurm.Timeout:
		return Meaning{"Timed out", "reached its time limit", "Ask for more with --time, or save checkpoints to go on from.", Bad}
	case slurm.NodeFail:
		return Meaning{"Node failed", "lost a node", "Submit it again. With --requeue, Slurm does so by itself.", Bad}
	case slurm.OutOfMemory:
		return Meaning{"Out of memory", "ran out of memory", "Ask for more with --mem or --mem-per-cpu.", Bad}
	case slurm.Preempted:
		return Meaning{"Preempted", "was preempted by another job", "Submit it again, to a partition or QOS that is not preempted if it cannot bear that.", Warning}
	case slurm.BootFail:
		return Meaning{"Boot failed", "never started, because its nodes did not boot", submitAgain + " " + askSlurmLogs, Bad}
	case slurm.Deadline:
		return Meaning{"Missed deadline", "missed its deadline", "Submit it again with a later --deadline or a shorter --time.", Bad}
	case slurm.Revoked:
		return Meaning{"Revoked", "was withdrawn here, because another cluster of the federation took it", "Find it with `squeue --federation`.", Notice}
	case slurm.Completing:
		return Meaning{"Completing", "has stopped, and its nodes are cleaning up", "If that lasts, look for a hung process or epilog on its nodes.", Notice}
	case slurm.Requeued:
		return Meaning{"Requeued", "is going back into the queue", "", Notice}
	case slurm.RequeueFed:
		return Meaning{"Requeued", "is going back into the federation's queue", "", Notice}
	case slurm.Expediting:
		return Meaning{"Requeued", "is going back to the head of the queue", "", Notice}
	case slurm.RequeueHold:
		return Meaning{"Held", "is held in the queue", release, Warning}
	case slurm.SpecialExit:
		return Meaning{"Held", "is held in the queue, marked for special handling", release, Warning}
	case slurm.ResvDelHold:
		return Meaning{"Held", "is held, because its reservation was deleted", "Give it another with `scontrol update job $ID Reservation=NAME`, and release it.", Warning}
	case "CONFIGURING", "POWER_UP_NODE":
		return Meaning{"Starting", "has its nodes, and waits for them to boot", "", Notice}
	case "SUSPENDED":
		return Meaning{"Suspended", "is paused, by an administrator or to make room for another job", "If it was paused by hand, `scontrol resume $ID` lets it go on.", Notice}
	case "STOPPED":
		return Meaning{"Stopped", "was paused with SIGSTOP, and keeps its nodes", "Let it go on with `scancel --signal=CONT $ID`.", Warning}
	case "SIGNALING":
		return Meaning{"Signalled", "is being sent a signal", "", Notice}
	case "RESIZING":
		return Meaning{"Resizing", "is changing its number of nodes", "", Notice}
	case "STAGE_OUT":
		return Meaning{"Copying out", "has finished, and its data is being copied out of the burst buffer", "", Notice}
	case "LAUNCH_FAILED":
		return Meaning{"Launch failed", "could not be launched on its nodes", askSlurmLogs, Bad}
	case "RECONFIG_FAIL":
		return Meaning{"Setup failed", "could not have its nodes set up as it asked", askSlurmLogs, Bad}
	case "UPDATE_DB":
		return Meaning{"Updating", "is being written to accounting", "", Notice}
	}
	return Meaning{string(state), "is in the state " + string(state) + ", which raftup does not know", "See `scontrol show job $ID`.", Notice}
}
