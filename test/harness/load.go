package harness

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// counts says each number only once it is on the disk.
const counts = `i=$(tail -n 1 /data/log 2>/dev/null); while :; do i=$((i+1)); echo $i >>/data/log && sync /data/log && echo $i; sleep 0.2; done`

// Load is a steady stream of writes to the API, and of a pod's writes to a volume.
type Load struct {
	// Writer is that pod.
	Writer  *corev1.Pod
	cluster *Cluster
	// mu is held during each write to the API.
	mu           sync.Mutex
	api          kubernetes.Interface
	access       string
	acknowledged []string
	// written is the last number that the Writer was seen to say. It is kept only once replaceable is set, since a pod's log goes with it.
	written     int
	replaceable bool
}

// StartLoad keeps it up until the test ends.
func StartLoad(t testing.TB, c *Cluster, node string) *Load {
	t.Helper()
	c.Apply("default", `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "load"},
		"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "16Mi"}}}}`).OK(t)
	pod := Pod("default", "load", "", counts)
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "load"}}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	l := &Load{Writer: c.RunPod(t, pod), cluster: c, api: c.Client, access: c.REST.Host + string(c.REST.CertData)}
	var writing sync.WaitGroup
	t.Cleanup(writing.Wait)
	writing.Go(func() {
		for i := 0; t.Context().Err() == nil; i++ {
			l.write(t.Context(), fmt.Sprint("load-", i))
			time.Sleep(200 * time.Millisecond)
		}
	})
	return l
}

func (l *Load) write(ctx context.Context, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := l.api.CoreV1().ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); err == nil {
		l.acknowledged = append(l.acknowledged, name)
	} else if again, err := attach(l.cluster.Name); err == nil && again.REST.Host+string(again.REST.CertData) != l.access {
		// The cluster has moved, or its administrator has a new credential.
		l.api, l.access = again.Client, again.REST.Host+string(again.REST.CertData)
	}
	if l.replaceable {
		// The pod or its node may be away.
		said, _ := l.cluster.Client.CoreV1().Pods("default").GetLogs(l.Writer.Name, &corev1.PodLogOptions{TailLines: new(int64(1))}).DoRaw(ctx)
		number, _ := strconv.Atoi(strings.TrimSpace(string(said)))
		l.written = max(l.written, number)
	}
}

// Replaceable gives the Writer a controller, so that a drain may end it. CheckReplaced follows each such drain.
func (l *Load) Replaceable(t testing.TB) {
	t.Helper()
	template := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: l.Writer.Labels}, Spec: l.Writer.Spec}
	template.Spec.NodeName = ""
	controller := &corev1.ReplicationController{ObjectMeta: metav1.ObjectMeta{Name: "load"}, Spec: corev1.ReplicationControllerSpec{Template: template}}
	_, err := l.cluster.Client.CoreV1().ReplicationControllers("default").Create(t.Context(), controller, metav1.CreateOptions{})
	Must(t, err)
	l.cluster.AwaitPod(t, l.Writer, func(pod *corev1.Pod) bool { return metav1.GetControllerOf(pod) != nil })
	Eventually(t, "the writer's log", func() (err error) {
		l.Pause(func() {
			if l.replaceable = true; l.written == 0 {
				err = errors.New("it has said nothing")
			}
		})
		return err
	})
}

// CheckReplaced is Check for the Writer's successor, which must have found all that the Writer said it had written.
func (l *Load) CheckReplaced(t testing.TB) {
	t.Helper()
	var next *corev1.Pod
	var first int
	Eventually(t, "the writer's successor", func() error {
		pods, err := l.cluster.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=load"})
		if err != nil {
			return err
		} else if len(pods.Items) != 1 || pods.Items[0].UID == l.Writer.UID || !Ready(&pods.Items[0]) {
			return errors.New(l.cluster.Kubectl("get", "pods", "-n", "default", "-l", "app=load").String())
		}
		next = &pods.Items[0]
		_, err = fmt.Sscan(l.cluster.Kubectl("logs", "-n", "default", next.Name).Stdout, &first)
		return err
	})
	l.Pause(func() {
		if first <= l.written {
			t.Errorf("%d was written, and the next writer began with %d", l.written, first)
		}
		l.Writer = next
	})
	l.Check(t)
}

// Pause holds the writes to the API back while it does something.
func (l *Load) Pause(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// Check fails if a write that was acknowledged is gone, or the pod has restarted or stopped writing.
func (l *Load) Check(t testing.TB) {
	t.Helper()
	c := l.cluster
	l.Pause(func() {
		names := "\n" + c.Kubectl("get", "configmaps", "-n", "default", "-o", "name").OK(t) + "\n"
		for _, name := range l.acknowledged {
			if !strings.Contains(names, "/"+name+"\n") {
				t.Fatalf("the ConfigMap %s was acknowledged, and is gone", name)
			}
		}
	})
	var said string
	Eventually(t, "the writer's log", func() error {
		result := c.Kubectl("logs", "-n", "default", l.Writer.Name, "--tail=1")
		said = strings.TrimSpace(result.Stdout)
		return result.Err()
	})
	last, err := strconv.Atoi(said)
	Must(t, err)
	c.AwaitOutput(t, l.Writer, fmt.Sprintf(`[ "$(head -n %[1]d /data/log)" = "$(seq %[1]d)" ] && echo whole`, last+1), "whole")
	was, is := l.Writer.Status.ContainerStatuses[0], c.AwaitPod(t, l.Writer, Ready).Status.ContainerStatuses[0]
	if is.ContainerID != was.ContainerID {
		t.Fatalf("the writer has restarted: %+v", is)
	}
}
