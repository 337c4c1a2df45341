package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"raftup.dev/raftup/api/v1alpha1"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func awaitPodCount(t *testing.T, c *harness.Cluster, namespace, selector string, want int) (pods []corev1.Pod) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d ready pods with %s", want, selector), func() error {
		list, err := c.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		if pods = list.Items; len(pods) != want {
			return fmt.Errorf("there are %d", len(pods))
		}
		for _, pod := range pods {
			if !harness.Ready(&pod) || pod.DeletionTimestamp != nil {
				return fmt.Errorf("%s is not", pod.Name)
			}
		}
		return nil
	})
	return pods
}

const operatorPods = "app.kubernetes.io/name=raftup-operator"

func scaleOperator(t *testing.T, c *harness.Cluster, replicas int) []corev1.Pod {
	t.Helper()
	c.Kubectl("scale", "deployment/raftup-operator", "--namespace", operatorNamespace, fmt.Sprint("--replicas=", replicas)).OK(t)
	return awaitPodCount(t, c, operatorNamespace, operatorPods, replicas)
}

// rotateWebhookCA asks for a rotation, and returns the CA that signed the certificate served before it.
func rotateWebhookCA(t *testing.T, c *harness.Cluster, namespace, service string) string {
	t.Helper()
	secrets, name := c.Client.CoreV1().Secrets(namespace), service+"-certificates"
	before, err := secrets.Patch(t.Context(), name, types.MergePatchType, []byte(`{"metadata":{"annotations":{"raftup.dev/rotate":"now"}}}`), metav1.PatchOptions{})
	harness.Must(t, err)
	harness.Eventually(t, "a rotation", func() error {
		after, err := secrets.Get(t.Context(), name, metav1.GetOptions{})
		if err == nil && string(after.Data["tls-ca.crt"]) == string(before.Data["tls-ca.crt"]) {
			return errors.New("the CA is the same")
		}
		return err
	})
	return string(before.Data["tls-ca.crt"])
}

// convertConstantly reads and writes a volume in the old version. stop fails the test if any request did.
func convertConstantly(t *testing.T, v inertVolumes) (stop func()) {
	volumes := dynamic.NewForConfigOrDie(v.REST).Resource(v1alpha1.GroupVersion.WithResource("hostvolumes")).Namespace(v.namespace)
	ctx, cancel := context.WithTimeout(t.Context(), 5*harness.Patience)
	var clients sync.WaitGroup
	var requests atomic.Int64
	repeat := func(request func(int64) error) {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if err := request(requests.Add(1)); err != nil && ctx.Err() == nil {
					t.Errorf("request %d failed: %v", requests.Load(), err)
					return
				}
			}
		})
	}
	for range 2 {
		repeat(func(int64) error {
			_, err := volumes.Get(ctx, "probe", metav1.GetOptions{})
			return err
		})
	}
	repeat(func(n int64) error {
		_, err := volumes.Patch(ctx, "probe", types.MergePatchType, fmt.Appendf(nil, `{"spec":{"capacityMin":"%dMiB"}}`, n), metav1.PatchOptions{})
		return err
	})
	stop = sync.OnceFunc(func() {
		cancel()
		clients.Wait()
		t.Logf("%d requests", requests.Load())
	})
	t.Cleanup(stop)
	return stop
}

func TestLongConversionSurvivesRotationsAndRestarts(t *testing.T) {
	t.Parallel()
	c := harness.Create(t)
	v := awaitConversion(t, c)
	before := scaleOperator(t, c, 2)

	stop := convertConstantly(t, v)
	first := rotateWebhookCA(t, c, operatorNamespace, "raftup-operator")
	rotateWebhookCA(t, c, operatorNamespace, "raftup-operator")
	rotateWebhookCA(t, c, operatorNamespace, "raftup-operator")
	for _, pod := range awaitPodCount(t, c, operatorNamespace, operatorPods, 2) {
		if restarts := pod.Status.ContainerStatuses[0].RestartCount; restarts > 0 {
			t.Errorf("%s restarted %d times", pod.Name, restarts)
		}
		harness.Eventually(t, pod.Name+" to serve a fourth certificate", func() error {
			if log := c.Logs(t, &pod); strings.Count(log, "Serving a certificate") != 4 {
				return errors.New(log)
			}
			return nil
		})
	}
	c.Kubectl("rollout", "restart", "deployment/raftup-operator", "--namespace", operatorNamespace).OK(t)
	for _, pod := range before {
		c.Kubectl("wait", "--for=delete", "pod/"+pod.Name, "--namespace", operatorNamespace, "--timeout", harness.Patience.String()).OK(t)
	}
	awaitPodCount(t, c, operatorNamespace, operatorPods, 2)
	stop()

	const path = "jsonpath={.spec.conversion}"
	right := c.Kubectl("get", "crd", hostVolumeCRD, "-o", path).OK(t)
	bundle := c.Kubectl("get", "crd", hostVolumeCRD, "-o", "go-template={{.spec.conversion.webhook.clientConfig.caBundle | base64decode}}").OK(t)
	if strings.Count(bundle, "BEGIN CERTIFICATE") != 3 || strings.Contains(bundle, strings.TrimSpace(first)) {
		t.Errorf("want the last three CAs in the bundle:\n%s", bundle)
	}
	for _, overwritten := range []string{
		`{"strategy":"None","webhook":null}`,
		`{"webhook":{"clientConfig":{"caBundle":null,"service":{"name":"other","path":"/other"}}}}`,
	} {
		c.Kubectl("patch", "crd", hostVolumeCRD, "--type=merge", "-p", `{"spec":{"conversion":`+overwritten+`}}`).OK(t)
		harness.Eventually(t, "the CRD's repair", func() error {
			return harness.Contains(c.Kubectl("get", "crd", hostVolumeCRD, "-o", path).Stdout, right)
		})
	}
	harness.Eventually(t, "conversion after the repair", func() error { return v.read(hostVolumesAlpha, "probe", "{.spec}").Err() })
}

func TestLongClusterWorksWithoutOperatorWhichThenMigrates(t *testing.T) {
	t.Parallel()
	c := harness.Create(t)
	v := awaitConversion(t, c)
	scaleOperator(t, c, 0)

	// The worst case: objects in the old version, an untrusted webhook that is
	// down, and a garbage collector that has to fill its caches again.
	c.Kubectl("patch", "crd", hostVolumeCRD, "--type=json", "-p", `[
		{"op":"replace","path":"/spec/versions/0/storage","value":false},
		{"op":"replace","path":"/spec/versions/1/storage","value":true},
		{"op":"remove","path":"/spec/conversion/webhook/clientConfig/caBundle"}]`).OK(t)
	names := []string{"stored-1", "stored-2", "stored-3"}
	for _, name := range names {
		harness.Eventually(t, "storage in v1alpha1", func() error { return v.write("v1alpha1", name, "capacityMin: 5GiB", "create").Err() })
	}
	v.read(hostVolumesV1, names[0], "{.spec}").Fails(t, "conversion webhook")
	harness.Kill(t, c.Folder.Node("control-plane").Program(nodefs.ControllerManager))

	c.Raftup("node", "add").OK(t)
	c.LoadBusybox(t)
	pod := harness.Pod(v.namespace, "web", "worker-1", harness.Idle)
	deployments := c.Client.AppsV1().Deployments(v.namespace)
	_, err := deployments.Create(t.Context(), &appsv1.Deployment{ObjectMeta: pod.ObjectMeta, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}, metav1.CreateOptions{})
	harness.Must(t, err)
	running := awaitPodCount(t, c, v.namespace, "app=web", 1)
	apiAddress := c.Kubectl("get", "service", "kubernetes", "--namespace", "default", "-o", "jsonpath={.spec.clusterIP}").OK(t)
	c.AwaitOutput(t, &running[0], "nslookup -type=a kubernetes.default.svc.cluster.local", "Address: "+apiAddress+"\n")
	harness.Must(t, deployments.Delete(t.Context(), "web", metav1.DeleteOptions{}))
	awaitPodCount(t, c, v.namespace, "app=web", 0)

	scaleOperator(t, c, 1)
	harness.Eventually(t, "the migration", func() error {
		return harness.Contains(c.Kubectl("get", "crd", hostVolumeCRD, "-o", "jsonpath={.status.storedVersions}").Stdout, `["v1"]`)
	})
	// Only objects that are stored in v1 can be read in it without the webhook.
	scaleOperator(t, c, 0)
	for _, name := range names {
		v.expect(t, hostVolumesV1, name, "{.spec.capacity.min}", "5Gi")
	}
	v.read(hostVolumesAlpha, names[0], "{.spec}").Fails(t, "conversion webhook")
}
