package stories

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/test/harness"
	"raftup.dev/raftup/test/stories/tape"
)

// stage is what one story acts on.
type stage struct {
	*testing.T
	*theatre
	story   story
	workers []string
	a, b    string
	// leaveSeat lets another story begin, while this one only waits.
	leaveSeat func()
	recorder  *tape.Recorder

	slurm          *harness.Slurm
	controllerPort string
	slurmdPorts    map[string]string
}

// Name settles which of the embedded ones is meant.
func (s *stage) Name() string { return s.T.Name() }

const (
	// exitsOnTerm ends as most programs do when they are told to.
	exitsOnTerm = "trap 'exit 143' TERM; sleep 86400 & wait"
	eatsMemory  = "exec tail /dev/zero"
)

// onCue is a script that waits for cue.
func onCue(script string) string {
	return "trap 'exit 143' TERM; until [ -e /tmp/cue ]; do sleep 0.5; done; " + script
}

func (s *stage) cue(pod *corev1.Pod) {
	// The container may end before the command does.
	s.Exec(pod, "touch /tmp/cue")
}

// pod describes a pod on $A that is not restarted.
func (s *stage) pod(name, script string, changes ...func(*corev1.Pod)) *corev1.Pod {
	pod := harness.Pod(s.story.name, name, s.a, script)
	pod.Spec.RestartPolicy, pod.Spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, nil
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func restarted(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways }

// scheduled leaves it to the scheduler to put the pod on its node.
func scheduled(pod *corev1.Pod) {
	pod.Spec.NodeSelector, pod.Spec.NodeName = map[string]string{corev1.LabelHostname: pod.Spec.NodeName}, ""
}

func limited(pod *corev1.Pod) {
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")}
}

func mounting(source corev1.VolumeSource) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	}
}

func claiming(name string) func(*corev1.Pod) {
	return mounting(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
}

func (s *stage) run(pod *corev1.Pod) *corev1.Pod { return s.RunPod(s, pod) }

func (s *stage) runToEnd(pod *corev1.Pod) { s.AwaitPod(s, s.CreatePod(s, pod), harness.Ended) }

func (s *stage) finish(pod *corev1.Pod) {
	s.cue(pod)
	s.AwaitPod(s, pod, harness.Ended)
}

func (s *stage) kubectl(args ...string) {
	s.Helper()
	s.Kubectl(append(args, "--namespace", s.story.name)...).OK(s)
}

func (s *stage) apply(manifest string) { s.Apply(s.story.name, manifest).OK(s) }

func (s *stage) awaitGone(pod *corev1.Pod) {
	harness.Eventually(s, pod.Name+" to go", func() error {
		if _, err := s.Client.CoreV1().Pods(pod.Namespace).Get(s.Context(), pod.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("it is there (%w)", err)
		}
		return nil
	})
}

func waitsFor(reason string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil && c.State.Waiting.Reason == reason })
	}
}

func hasRestarted(times int32) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount >= times })
	}
}

func (s *stage) awaitEvent(reason string) {
	harness.Eventually(s, "the event "+reason, func() error {
		events, err := s.Client.CoreV1().Events(s.story.name).List(s.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err == nil && len(events.Items) == 0 {
			return fmt.Errorf("there is no %s", reason)
		}
		return err
	})
}

// report sets a condition of $A, as node-problem-detector does.
func (s *stage) report(condition string) {
	_, err := s.Client.CoreV1().Nodes().PatchStatus(s.Context(), s.a, fmt.Appendf(nil,
		`{"status": {"conditions": [{"type": %q, "status": "True", "reason": "CheckFailed", "lastTransitionTime": %q}]}}`, condition, time.Now().Format(time.RFC3339)))
	harness.Must(s, err)
}

func (s *stage) awaitReady(status corev1.ConditionStatus) {
	harness.Eventually(s, s.a+" to have Ready="+string(status), func() error {
		node, err := s.Client.CoreV1().Nodes().Get(s.Context(), s.a, metav1.GetOptions{})
		if err == nil && !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady && c.Status == status }) {
			return fmt.Errorf("it has %v", node.Status.Conditions)
		}
		return err
	})
}

// lose pulls the cable of $A, and waits until Kubernetes has noticed.
func (s *stage) lose() {
	s.CutLink(s, s.a)
	s.leaveSeat()
	s.awaitReady(corev1.ConditionUnknown)
}

// later puts what follows in another second than what went before, since that is all that a history tells apart.
func later() { time.Sleep(2 * time.Second) }

func drainOf(node string) *suspect {
	return &suspect{of: "slurm-node " + node, change: "set to drain", word: "drain", apart: true}
}

var (
	loss    = &suspect{of: "node $A", change: "Ready=Unknown", word: "stopped responding", apart: true}
	cordon  = &suspect{of: "node $A", change: "cordoned", word: "cordon", apart: true}
	xidSign = &suspect{of: "node $A", change: xid + "=True", word: "xid", apart: true}
)

const xid = "GcmXidErrorsProblem"
