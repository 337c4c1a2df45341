package words

import (
	"strings"
)

// Wait is why a job is pending. Its Level is Warning if the job will not start until somebody acts.
type Wait struct {
	Meaning
	// Held is set if the job needs to be released.
	Held bool
	// ForNodes is set if a node that is out of service can give this reason.
	ForNodes bool
}

func passes(text, next string) Wait {
	return Wait{Meaning: Meaning{"Pending", text, next, Notice}}
}

func forNodes(text, next string) Wait {
	wait := passes(text, next)
	wait.ForNodes = true
	return wait
}

func blocked(text, next string) Wait {
	return Wait{Meaning: Meaning{"Blocked", text, next, Warning}}
}

func held(text, next string) Wait {
	return Wait{Meaning: Meaning{"Held", text, next, Warning}, Held: true}
}

// PendingReason explains why a job waits.
func PendingReason(reason string) Wait {
	if wait, isLimit := limit(reason); isLimit {
		return wait
	}
	const (
		forecast  = "`squeue --start --jobs $ID` shows when Slurm expects to start it."
		partition = "Move it with `scontrol update job $ID Partition=NAME`."
		nodes     = "`sinfo --list-reasons` shows the nodes that are out of service."
	)
	// Slurm adds details to some reasons, and writes a few as sentences.
	switch code, _, _ := strings.Cut(reason, ","); code {
	case "", "None":
		return forNodes("waits for the scheduler to look at it", "")
	case "SchedDefer":
		return passes("waits for the scheduler's next round", "")
	case "Priority":
		return forNodes("waits behind jobs of higher priority", forecast)
	case "Resources":
		return forNodes("waits for the resources that it asked for to become free", forecast)
	case "Constraints":
		return forNodes("waits for nodes that have the features it asked for", forecast)
	case "ReqNodeNotAvail", "NodeDown", "Nodes required for job are DOWN":
		if strings.Contains(reason, "maintenance") {
			return forNodes("waits, because it could not finish before its nodes' maintenance begins", "A shorter --time may fit. `scontrol show reservation` has the dates.")
		}
		return forNodes("waits for nodes that are down, drained or reserved", nodes)
	case "BeginTime":
		return passes("waits for the time before which it may not start", forecast)
	case "Dependency":
		return passes("waits for a job that it depends on", "")
	case "DependencyNeverSatisfied":
		return blocked("will never start, because a job that it depends on did not end as it requires", "Cancel it, or drop the dependency with `scontrol update job $ID Dependency=`.")
	case "JobArrayTaskLimit":
		return passes("waits, because its array already runs as many tasks at once as it allows", "")
	case "Licenses":
		return passes("waits for a licence to become free", "`scontrol show licenses` shows how many are in use.")
	case "Reservation":
		return passes("waits for its reservation to begin or to have room", "`scontrol show reservation` has the dates.")
	case "ReservationDeleted", "ReservationInvalid":
		return blocked("cannot start, because its reservation is gone or closed to it", "Give it another with `scontrol update job $ID Reservation=NAME`, and release it.")
	case "Prolog":
		return passes("waits for the site's prolog to finish", "")
	case "Cleaning":
		return passes("waits for its last run to be cleaned up", "")
	case "FedJobLock":
		return passes("waits for the federation's clusters to agree on which one runs it", "")
	case "BurstBufferResources":
		return passes("waits for room in the burst buffer", "")
	case "BurstBufferStageIn":
		return passes("waits for its data to be copied into the burst buffer", "")
	case "BurstBufferOperation":
		return blocked("cannot start, because setting up its burst buffer failed", "`scontrol show job $ID` has the error.")
	case "MaxPoweredUpNodes", "PowerNotAvail", "PowerReserved":
		return passes("waits, because starting it would take more power than the site allows", "")
	case "MpiPortsBusy":
		return passes("waits for MPI ports to become free", "")
	case "NvidiaImexChannels":
		return passes("waits for an NVIDIA IMEX channel to become free", "")
	case "FrontEndDown":
		return blocked("cannot start, because no front-end node is up", askSlurmLogs)
	case "JobHeldUser":
		return held("is held by its user", release)
	case "JobHeldAdmin":
		return held("is held by an administrator", "An administrator can release it with `scontrol release $ID`.")
	case "JobHoldMaxRequeue":
		return held("is held, because it has been requeued too often", release)
	case "job requeued in held state":
		return held("is held", release)
	case "JobLaunchFailure", "launch failed requeued held", "launch failure limit exceeded requeued held", "user env retrieval failed requeued held":
		return held("is held, because it could not be launched", "Check its working folder, its output file and the node's prolog. "+release)
	case "PartitionDown":
		return blocked("cannot start while its partition is down", partition)
	case "PartitionInactive":
		return blocked("cannot start while its partition is inactive", partition)
	case "PartitionTimeLimit":
		return blocked("cannot start, because it asks for more time than its partition allows", "Lower that with `scontrol update job $ID TimeLimit=TIME`.")
	case "PartitionNodeLimit":
		wait := blocked("cannot start, because its partition does not allow, or does not have in service, the number of nodes it asks for", "Compare it with `scontrol show partition`.")
		wait.ForNodes = true
		return wait
	case "PartitionConfig":
		return blocked("cannot start, because it asks for what its partition does not offer", "Compare it with `scontrol show partition`.")
	case "MaxMemPerLimit":
		return blocked("cannot start, because it asks for more memory per CPU or node than is allowed", "Submit it again with a lower --mem or --mem-per-cpu.")
	case "BadConstraints":
		return blocked("cannot start, because no nodes can ever meet its requirements", "Submit it again with another --constraint or size.")
	case "InvalidAccount", "AccountNotAllowed":
		return blocked("cannot start, because its account does not exist or may not use the partition", "Change it with `scontrol update job $ID Account=NAME`.")
	case "InvalidQOS", "QOSNotAllowed":
		return blocked("cannot start, because its QOS does not exist or is not allowed here", "Change it with `scontrol update job $ID QOS=NAME`.")
	case "QOSUsageThreshold":
		return passes("waits, because its account has had more than the share that its QOS allows", "`sshare` shows the account's usage.")
	case "AccountingPolicy", "AssociationJobLimit", "AssociationResourceLimit", "AssociationTimeLimit":
		return passes("waits, because of a limit on its user or account", associationLimits)
	case "QOSJobLimit", "QOSResourceLimit", "QOSTimeLimit":
		return passes("waits, because of a limit of its QOS", qosLimits)
	// These tell how a run ended, and can linger after a requeue.
	case "NonZeroExitCode", "RaisedSignal":
		return passes("waits to run again after its script failed", jobLog)
	case "OutOfMemory":
		return passes("waits to run again after it ran out of memory", "")
	case "TimeLimit":
		return passes("waits to run again after it reached its time limit", "")
	case "InactiveLimit":
		return passes("waits to run again after its srun or salloc stopped answering", "")
	case "SystemFailure":
		return passes("waits to run again after a fault in Slurm, the network or a file system", askSlurmLogs)
	case "DeadLine":
		return blocked("cannot finish before its deadline", "Submit it again with a later --deadline or a shorter --time.")
	}
	switch {
	case strings.HasPrefix(reason, "Job's account not permitted"):
		return PendingReason("AccountNotAllowed")
	case strings.HasPrefix(reason, "User's group not permitted"):
		return blocked("cannot start, because its user's group may not use the partition", partition)
	case strings.HasPrefix(reason, "Job's QOS not permitted"):
		return PendingReason("QOSNotAllowed")
	}
	return Wait{Meaning: Meaning{"Pending", "is pending for a reason that raftup does not know", "See `scontrol show job $ID`.", Notice}}
}
