package words

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/state"
)

const describePod = "See `kubectl describe pod $ID`."

// Pod sums up a pod from its last state alone.
func Pod(pod *state.Pod) Meaning {
	scheduled := pod.Condition(corev1.PodScheduled)
	if pod.Reason != "" && pod.Phase == corev1.PodFailed {
		return PodReason(pod.Reason)
	}
	for _, container := range pod.Containers {
		exit := container.Exit
		switch {
		case container.WaitingReason != "" && pod.Terminating.IsZero() && Waiting(container.WaitingReason).Level.Trouble():
			return Waiting(container.WaitingReason)
		case exit == nil, pod.Phase == corev1.PodSucceeded:
		case exit.Reason == "OOMKilled":
			return Meaning{"Out of memory", "ran out of memory", "", Bad}
		case exit.Code != 0 && (pod.Terminating.IsZero() || exit.Finished.Before(pod.Terminating) && !looksStopped(exit, pod)):
			return Meaning{"Failed", "has a container that failed", "", Bad}
		}
	}
	switch {
	case pod.Phase == corev1.PodSucceeded && (pod.Terminating.IsZero() || pod.Finished().Before(pod.Terminating)):
		return Meaning{"Succeeded", "completed", "", Fine}
	case !pod.Terminating.IsZero():
		return Meaning{"Stopped", "was told to stop", "", Notice}
	case pod.Phase == corev1.PodFailed:
		return Meaning{"Failed", "failed", describePod, Bad}
	case pod.Phase == corev1.PodRunning && pod.Condition(corev1.PodReady).Status == corev1.ConditionFalse:
		return Meaning{"Not ready", "is running, but is not ready", describePod, Warning}
	case pod.Phase == corev1.PodRunning:
		return Meaning{"Running", "is running", "", Fine}
	case scheduled.Reason == corev1.PodReasonSchedulingGated:
		return Meaning{"Gated", "is held back by a scheduling gate", "The controller that set the gate must lift it. " + describePod, Notice}
	case scheduled.Status == corev1.ConditionFalse:
		return Meaning{"Unschedulable", "fits on no node", "Change what it asks for, or add a node that has it.", Warning}
	case pod.Phase == corev1.PodPending:
		return Meaning{"Pending", "is starting", "", Notice}
	}
	return Meaning{cmp.Or(string(pod.Phase), "Unknown"), "is in a state that its node has not reported", describePod, Warning}
}

// looksStopped allows for a node whose clock is behind.
func looksStopped(exit *state.Exit, pod *state.Pod) bool {
	return FromOutside(int(exit.Code)) && pod.Terminating.Sub(exit.Finished) <= 10*time.Second
}

// PodReason explains the reason that a kubelet gives for ending or refusing a whole pod.
func PodReason(reason string) Meaning {
	refused := func(because string) Meaning {
		return Meaning{"Refused", "was refused by its node, " + because, "Create it again, and let the scheduler choose its node.", Bad}
	}
	switch reason {
	case "Evicted":
		return Meaning{"Evicted", "was evicted", "Raise its requests and limits to what it uses, or make it use less.", Bad}
	case "Preempting":
		return Meaning{"Preempted", "was preempted", "Give it a higher priority class, or add room.", Warning}
	case "DeadlineExceeded":
		return Meaning{"Timed out", "ran for longer than its activeDeadlineSeconds", "Raise activeDeadlineSeconds if it needs more time.", Bad}
	case "Terminated", "Shutdown":
		return Meaning{"Node shut down", "was stopped as its node shut down", "", Warning}
	case "NodeShutdown":
		return refused("which was shutting down")
	case "NodeLost":
		return Meaning{"Node lost", "was on a node that stopped responding", "", Bad}
	case "NodeAffinity":
		return refused("whose labels it does not accept")
	case "NodePorts":
		return refused("where its host port is taken")
	case "TaintToleration":
		return refused("which has a taint that it does not tolerate")
	case "UnexpectedAdmissionError":
		return refused("which could not give it a device or CPUs")
	case "TopologyAffinityError", "SMTAlignmentError":
		return refused("which could not align its CPUs, memory and devices")
	case "SysctlForbidden":
		return Meaning{"Refused", "was refused by its node, which does not allow one of its sysctls", "Drop the sysctl, or allow it in the kubelet's allowedUnsafeSysctls.", Bad}
	case "AppArmor":
		return refused("which lacks its AppArmor profile")
	case "PodOSNotSupported", "PodOSSelectorNodeLabelDoesNotMatch":
		return refused("which runs another operating system")
	case "VolumeAttachmentLimitExceeded":
		return refused("which can attach no more volumes")
	}
	if lacking, isLack := strings.CutPrefix(reason, "OutOf"); isLack {
		return refused("which has too little " + lacking + " left")
	}
	return Meaning{reason, "was ended or refused by its node", describePod, Bad}
}

// Waiting explains why a container does not run. The text is about the container, and the next step about its pod.
func Waiting(reason string) Meaning {
	switch reason {
	case "ContainerCreating", "PodInitializing", "RestartingAllContainers":
		return Meaning{"Starting", "is being started", "", Notice}
	case "CrashLoopBackOff":
		return Meaning{"Crashing", "keeps ending, so each restart waits longer", "Read `kubectl logs --previous $ID`.", Bad}
	case "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable":
		return Meaning{"No image", "cannot get its image", "Check the image's name and tag, and the login to its registry.", Bad}
	case "ErrImageNeverPull":
		return Meaning{"No image", "may not pull its image, which the node lacks", "Load it with `raftup load-image`, or change imagePullPolicy.", Bad}
	case "InvalidImageName":
		return Meaning{"No image", "has an image name that is not valid", "Correct the name.", Bad}
	case "ImageInspectError", "SignatureValidationFailed":
		return Meaning{"Bad image", "has an image that the node cannot read or does not trust", describePod, Bad}
	case "CreateContainerConfigError":
		return Meaning{"Cannot start", "cannot be set up from its configuration", "Create the Secret or ConfigMap that it names, or correct the pod.", Bad}
	case "CreateContainerError", "RunContainerError", "StartError", "ContainerCannotRun":
		return Meaning{"Cannot start", "cannot be started", "Check its command and its mounts.", Bad}
	case "PostStartHookError", "PreStartHookError", "PreCreateHookError":
		return Meaning{"Cannot start", "was stopped by a hook that failed at its start", describePod, Bad}
	}
	return Meaning{reason, "cannot start", describePod, Bad}
}

// Obstacle explains a warning that keeps a pod from starting. It reports false for the warnings that do not.
func Obstacle(reason string) (Meaning, bool) {
	switch reason {
	case "FailedMount", "FailedMapVolume":
		return Meaning{"Cannot start", "cannot mount a volume", "Check that the claim, Secret, ConfigMap or host folder exists.", Bad}, true
	case "FailedAttachVolume":
		return Meaning{"Cannot start", "cannot have a volume attached to its node", "Check whether another node still holds the volume.", Bad}, true
	case "FailedCreatePodSandBox", "NetworkNotReady", "FailedCreatePodContainer":
		return Meaning{"Cannot start", "cannot get its sandbox or its network", "Check the container runtime and the network plugin on its node.", Bad}, true
	case "FailedPrepareDynamicResources":
		return Meaning{"Cannot start", "cannot get a device that it claims", "Check the device's driver on its node.", Bad}, true
	}
	return Meaning{}, false
}
