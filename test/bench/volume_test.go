package bench

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

// volumeBench is a namespace in a cluster whose operator is up.
type volumeBench struct {
	*harness.Cluster
	b         *testing.B
	api       client.WithWatch
	namespace string
}

// BenchmarkVolumes measures what a claim adds to a pod's start, writes to a
// mkdir volume beside the bare disk, and 200 volumes made at once.
func BenchmarkVolumes(b *testing.B) {
	floor(b)
	cluster := harness.Create(b, "--workers", "2")
	api, err := volume.NewClient(cluster.REST)
	harness.Must(b, err)
	v := &volumeBench{Cluster: cluster, b: b, api: api, namespace: cluster.Namespace(b)}
	v.LoadBusybox(b)
	v.Raftup("volume", "create", "--namespace", v.namespace, "disk").OK(b)

	v.measureWrites()
	starts := map[string][]time.Duration{}
	for run := range runs {
		for _, class := range []string{"", volume.ClassStandard, volume.ClassSized} {
			starts[class] = append(starts[class], v.podStart(fmt.Sprintf("pod-%s%d", class, run), class))
		}
	}
	reportSeconds(b, "pod-without-claim", median(starts[""]))
	reportSeconds(b, "standard-claim-adds", median(starts[volume.ClassStandard])-median(starts[""]))
	reportSeconds(b, "sized-claim-adds", median(starts[volume.ClassSized])-median(starts[""]))
	v.measureMany(200)
}

func (v *volumeBench) pod(name, claim string) *corev1.Pod {
	pod := harness.Pod(v.namespace, name, "", harness.Idle)
	if claim != "" {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	}
	return pod
}

// podStart times a pod from the creation of its claim, if it has a class, until it is ready.
func (v *volumeBench) podStart(name, class string) time.Duration {
	began, claim := time.Now(), ""
	if class != "" {
		claim = name
		harness.Must(v.b, v.api.Create(v.b.Context(), &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: v.namespace, Name: name},
			Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *volume.Quantity(100 << 20)}},
			},
		}))
	}
	v.CreatePod(v.b, v.pod(name, claim))
	v.await(&corev1.PodList{}, 1, func(object client.Object) bool {
		return object.GetName() == name && harness.Ready(object.(*corev1.Pod))
	})
	return time.Since(began)
}

func (v *volumeBench) measureMany(count int) {
	isOurs := func(object client.Object) bool { return strings.HasPrefix(object.GetName(), "many-") }
	began := time.Now()
	var clients errgroup.Group
	clients.SetLimit(8)
	for i := range count {
		clients.Go(func() error {
			return v.api.Create(v.b.Context(), &v1.HostVolume{ObjectMeta: metav1.ObjectMeta{Namespace: v.namespace, Name: fmt.Sprint("many-", i)}})
		})
	}
	harness.Must(v.b, clients.Wait())
	v.await(&v1.HostVolumeList{}, count, func(object client.Object) bool {
		return isOurs(object) && object.(*v1.HostVolume).Status.Phase == v1.PhaseReady
	})
	reportInFloors(v.b, fmt.Sprint(count, "-ready"), time.Since(began))
	v.await(&corev1.PersistentVolumeClaimList{}, count, func(object client.Object) bool {
		return isOurs(object) && object.(*corev1.PersistentVolumeClaim).Status.Phase == corev1.ClaimBound
	})
	reportInFloors(v.b, fmt.Sprint(count, "-bound"), time.Since(began))
}

// measureWrites runs the same program in turns, in a pod and on the host, each timing itself.
func (v *volumeBench) measureWrites() {
	pod := v.RunPod(v.b, v.pod("writer", "disk"))
	const script = "cd %s && busybox time -f %%e busybox dd if=/dev/zero of=file bs=1M count=256 conv=fsync status=none 2>&1 && rm file"
	seconds := func(result harness.Result) float64 {
		seconds, err := strconv.ParseFloat(result.OK(v.b), 64)
		harness.Must(v.b, err)
		return seconds
	}
	var ratios []float64
	for range runs + 2 {
		bare := seconds(harness.Run(exec.Command("sh", "-c", fmt.Sprintf(script, harness.Scratch()))))
		ratios = append(ratios, bare/seconds(v.Exec(pod, fmt.Sprintf(script, "/data"))))
	}
	v.b.ReportMetric(100*median(ratios), "mkdir-%-of-bare-speed")
}

// await returns once that many objects have passed check. The server may end a watch in a burst, so it watches again.
func (v *volumeBench) await(list client.ObjectList, count int, check func(client.Object) bool) {
	ctx, cancel := context.WithTimeout(v.b.Context(), harness.Patience)
	defer cancel()
	for passed := map[string]bool{}; ; {
		watcher, err := v.api.Watch(ctx, list, client.InNamespace(v.namespace))
		if err != nil {
			v.b.Fatalf("only %d of %d got there: %v", len(passed), count, err)
		}
		for event := range watcher.ResultChan() {
			if object, isObject := event.Object.(client.Object); isObject && check(object) {
				if passed[object.GetName()] = true; len(passed) == count {
					watcher.Stop()
					return
				}
			}
		}
	}
}
