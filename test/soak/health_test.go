package soak

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

// awaitAPI repeats a request that may fail while the cluster heals.
func awaitAPI(t *testing.T, what string, check func(context.Context) error) {
	t.Helper()
	await(t, what, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		return check(ctx)
	})
}

// awaitNodes waits until `raftup status` would show every node Ready, and every program running.
func awaitNodes(t *testing.T, c *harness.Cluster) {
	t.Helper()
	awaitAPI(t, "the nodes", func(ctx context.Context) error {
		status, err := cluster.Inspect(ctx, c.Folder)
		for _, node := range status.Nodes {
			if node.State != cluster.NodeReady {
				err = errors.Join(err, fmt.Errorf("%s is %s", node.Name, node.State))
			}
			status.Processes = append(status.Processes, node.Processes...)
		}
		for _, program := range status.Processes {
			if program.PID == 0 {
				err = errors.Join(err, fmt.Errorf("%s is down: %s", program.Name, program.LastExit))
			}
		}
		return err
	})
}

// awaitNewWork shows that the cluster does more than go on with what it had. On each node, a new
// Job's pod is scheduled, gets a new volume, and reaches the store by the name of a new Service.
func awaitNewWork(t *testing.T, c *harness.Cluster, name string) {
	t.Helper()
	services, jobs := c.Client.CoreV1().Services(metav1.NamespaceDefault), c.Client.BatchV1().Jobs(metav1.NamespaceDefault)
	create(t, services.Create, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "store"}, Ports: []corev1.ServicePort{{Port: 80}}},
	})
	nodes := spec.Names(c.Spec(t).Nodes)
	for _, node := range nodes {
		create(t, jobs.Create, probeJob(name, node))
	}
	for _, node := range nodes {
		awaitAPI(t, "a job on "+node, func(ctx context.Context) error {
			job, err := jobs.Get(ctx, name+"-"+node, metav1.GetOptions{})
			if err == nil && job.Status.Succeeded == 0 {
				return whyUnfinished(ctx, c, job)
			}
			return err
		})
	}
	awaitAPI(t, "deleting "+name, func(ctx context.Context) error { return services.Delete(ctx, name, metav1.DeleteOptions{}) })
}

// whyUnfinished looks at the pods only of a job that is late.
func whyUnfinished(ctx context.Context, c *harness.Cluster, job *batchv1.Job) error {
	cause := errors.New("it has not succeeded")
	if time.Since(job.CreationTimestamp.Time) < 20*time.Second {
		return cause
	}
	pods := c.Client.CoreV1().Pods(job.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job.Name})
	if err != nil {
		return err
	}
	for _, pod := range list.Items {
		lastWords, _ := pods.GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(1))}).DoRaw(ctx) // It may not have started.
		cause = fmt.Errorf("%w: %s is %s: %q", cause, pod.Name, pod.Status.Phase, lastWords)
	}
	return cause
}

func create[T metav1.Object](t *testing.T, call func(context.Context, T, metav1.CreateOptions) (T, error), object T) {
	t.Helper()
	awaitAPI(t, "creating "+object.GetName(), func(ctx context.Context) error {
		if _, err := call(ctx, object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
}

func probeJob(service, node string) *batchv1.Job {
	pod := scheduledPod(service+"-"+node, node, "touch /new/file && until timeout 3 wget -qO- http://"+service+".default.svc.cluster.local.; do sleep 1; done")
	pod.Labels = map[string]string{"probe": ""}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "new", MountPath: "/new"}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "new", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{
		VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claimSpec(volume.ClassStandard, corev1.PersistentVolumeFilesystem)},
	}}}}
	return &batchv1.Job{ObjectMeta: pod.ObjectMeta, Spec: batchv1.JobSpec{
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}
}

// clearNewWork begins to delete the jobs, with their pods and volumes.
func clearNewWork(t *testing.T, c *harness.Cluster) {
	t.Helper()
	awaitAPI(t, "deleting the jobs", func(ctx context.Context) error {
		return c.Client.BatchV1().Jobs(metav1.NamespaceDefault).
			DeleteCollection(ctx, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}, metav1.ListOptions{})
	})
}

// awaitAddons asks metrics-server and, through the old API version, the operator's webhook.
func awaitAddons(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for _, path := range []string{"/apis/metrics.k8s.io/v1beta1/nodes/" + storeNode, "/apis/raftup.dev/v1alpha1/hostvolumes"} {
		awaitAPI(t, path, func(ctx context.Context) error {
			return c.Client.Discovery().RESTClient().Get().AbsPath(path).Do(ctx).Error()
		})
	}
}
