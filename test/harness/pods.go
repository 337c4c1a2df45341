package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	utilexec "k8s.io/client-go/util/exec"
)

// Idle is a script that does nothing until its pod is told to end.
const Idle = "trap exit TERM; sleep 86400 & wait"

// Pod describes a pod that runs a script in Busybox, and has the label app=NAME.
// With a node, it runs there whatever the taints.
func Pod(namespace, name, node, script string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{
			NodeName:                      node,
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers:                    []corev1.Container{{Name: "main", Image: Busybox, Command: []string{"sh", "-c", script}}},
		},
	}
}

// LoadBusybox loads the Busybox image, once. CreatePod does so by itself.
func (c *Cluster) LoadBusybox(t testing.TB) {
	t.Helper()
	Must(t, c.loadBusybox())
}

// CreatePod creates a pod and does not wait for it.
func (c *Cluster) CreatePod(t testing.TB, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	if slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool { return container.Image == Busybox }) {
		c.LoadBusybox(t)
	}
	created, err := c.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	Must(t, err)
	return created
}

// RunPod creates a pod and waits until it is ready.
func (c *Cluster) RunPod(t testing.TB, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	return c.AwaitPod(t, c.CreatePod(t, pod), Ready)
}

// AwaitPod returns the pod with that namespace and name once it passes check.
func (c *Cluster) AwaitPod(t testing.TB, pod *corev1.Pod, check func(*corev1.Pod) bool) (current *corev1.Pod) {
	t.Helper()
	Eventually(t, "pod "+pod.Name, func() (err error) {
		if current, err = c.Client.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{}); err == nil && !check(current) {
			return fmt.Errorf("its status is %s", &current.Status)
		}
		return err
	})
	return current
}

// Ready reports whether a pod is ready.
func Ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// Ended reports whether a pod has succeeded or failed.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// AwaitExitCode returns the exit code of a pod's first container. An evicted pod can fail before the kubelet reports one.
func (c *Cluster) AwaitExitCode(t testing.TB, pod *corev1.Pod) int32 {
	t.Helper()
	pod = c.AwaitPod(t, pod, func(pod *corev1.Pod) bool {
		return Ended(pod) && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Terminated != nil
	})
	return pod.Status.ContainerStatuses[0].State.Terminated.ExitCode
}

// Logs returns what a pod has printed.
func (c *Cluster) Logs(t testing.TB, pod *corev1.Pod) string {
	t.Helper()
	logs, err := c.Client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, new(corev1.PodLogOptions)).DoRaw(t.Context())
	Must(t, err)
	return strings.TrimSpace(string(logs))
}

// Exec runs a shell script in a pod's first container.
func (c *Cluster) Exec(pod *corev1.Pod, script string) Result {
	request := c.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: pod.Spec.Containers[0].Name, Command: []string{"sh", "-c", script}, Stdout: true, Stderr: true}, scheme.ParameterCodec)
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	executor, err := remotecommand.NewSPDYExecutor(c.REST, http.MethodPost, request.URL())
	if err == nil {
		err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr})
	}
	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), command: "in " + pod.Name + ": " + script}
	if exit, exited := errors.AsType[utilexec.CodeExitError](err); exited {
		result.Code = exit.Code
	} else if err != nil {
		result.Code, result.Stderr = -1, result.Stderr+err.Error()
	}
	return result
}

// AwaitOutput runs a script in a pod until it prints want.
func (c *Cluster) AwaitOutput(t testing.TB, pod *corev1.Pod, script, want string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%q from `%s`", want, script), func() error {
		result := c.Exec(pod, script)
		if !strings.Contains(result.Stdout, want) {
			return errors.New(result.String())
		}
		return nil
	})
}
