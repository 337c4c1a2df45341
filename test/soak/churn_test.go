package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

var podsPerHour = flag.Int("pods-per-hour", 360, "pods in each of the churn's six hours")

const (
	churnHours = 6
	// podsPerRollout come and go together, behind one Service and one policy.
	podsPerRollout = 12
	// eventLife stands for upstream's hour, so that each measurement comes after as many events have expired.
	eventLife = 20 * time.Second
	// memoryNoise is how much a Go program's memory varies with no leak, as a share and in KiB.
	memoryNoiseShare, memoryNoiseKiB = 0.1, 1024
)

// TestChurn has six hours' pods come and go without a break. What the cluster
// holds after that must be no more than it held after any of the first three.
func TestChurn(t *testing.T) {
	name := harness.NewName(t)
	create := harness.Command("create", "--name", name, "--workers", "2", "--monitor", "--config", "-")
	create.Stdin = strings.NewReader(fmt.Sprintf("{apiVersion: raftup.dev/v1, kind: Cluster, kubernetes: {apiServerArgs: [--event-ttl=%s]}}", eventLife))
	harness.Run(create).OK(t)
	c := harness.Attach(t, name)
	c.LoadBusybox(t)

	var hourly []usage
	for hour := range churnHours {
		began := time.Now()
		for rollout := range *podsPerHour / podsPerRollout {
			rollOut(t, c, fmt.Sprintf("app-%d-%d", hour, rollout), int32(20000+hour*1000+rollout))
		}
		awaitNothingRolledOut(t, c)
		hourly = append(hourly, measure(t, c))
		t.Logf("hour %d took %.0f s", hour+1, time.Since(began).Seconds())
	}
	defer func() { t.Log("after each hour:\n" + tabulate(hourly)) }()
	harness.Eventually(t, "the cluster to hold no more than before", func() error {
		hourly[churnHours-1] = measure(t, c)
		return growth(c, hourly[:churnHours/2], hourly[churnHours-1])
	})
}

// rollOut runs pods that share a LoadBalancer Service and a policy, calls them, and begins to delete it all.
func rollOut(t *testing.T, c *harness.Cluster, app string, port int32) {
	const namespace = metav1.NamespaceDefault
	labels := map[string]string{"app": app}
	pods, services, policies := c.Client.CoreV1().Pods(namespace), c.Client.CoreV1().Services(namespace), c.Client.NetworkingV1().NetworkPolicies(namespace)
	create(t, services.Create, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: labels, Ports: []corev1.ServicePort{{Port: 8080}}},
	})
	create(t, policies.Create, &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: labels},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: labels}}}}},
		},
	})
	var made []*corev1.Pod
	for i := range podsPerRollout {
		pod := harness.Pod(namespace, fmt.Sprint(app, "-", i), "", "echo served >/tmp/index.html; httpd -p 8080 -h /tmp; echo started; "+harness.Idle)
		pod.Labels = labels
		switch i {
		case 0:
			pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "new", MountPath: "/new"}}
			pod.Spec.Volumes = []corev1.Volume{{Name: "new", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{
				VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claimSpec(volume.ClassStandard, corev1.PersistentVolumeFilesystem)},
			}}}}
		case 1:
			pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 8080, HostPort: port}}
		}
		made = append(made, c.CreatePod(t, pod))
	}
	for _, pod := range made {
		c.AwaitPod(t, pod, harness.Ready)
	}
	c.AwaitOutput(t, made[0], "timeout 3 wget -qO- http://"+app+".default.svc.cluster.local.:8080", "served")
	harness.Must(t, errors.Join(
		harness.Contains(c.Logs(t, made[0]), "started"),
		pods.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "app=" + app}),
		services.Delete(t.Context(), app, metav1.DeleteOptions{}),
		policies.Delete(t.Context(), app, metav1.DeleteOptions{}),
	))
}

func awaitNothingRolledOut(t *testing.T, c *harness.Cluster) {
	awaitAPI(t, "the pods, volumes and events to be gone", func(ctx context.Context) error {
		pods, podsErr := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		volumes, volumesErr := c.Client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
		events, eventsErr := c.Client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{Limit: 1})
		if err := errors.Join(podsErr, volumesErr, eventsErr); err != nil {
			return err
		}
		if len(pods.Items)+len(volumes.Items)+len(events.Items) > 0 {
			return fmt.Errorf("there are %d pods, %d volumes, and perhaps events", len(pods.Items), len(volumes.Items))
		}
		return nil
	})
}

func growth(c *harness.Cluster, earlier []usage, now usage) (err error) {
	for _, g := range sortedGauges(now) {
		var before []int
		for _, held := range earlier {
			before = append(before, held[g])
		}
		listing, isListed := nodeListings[g.unit]
		allowed := slices.Max(before)
		if isListed {
			// An earlier count may include pods that the kubelet had yet to clear away.
			allowed = slices.Min(before)
		} else if g.unit == kibibytes {
			allowed += max(memoryNoiseKiB, int(memoryNoiseShare*float64(allowed)))
		}
		if now[g] <= allowed {
			continue
		}
		err = errors.Join(err, fmt.Errorf("%s has %d %s, and had %v", g.holder, now[g], g.unit, before))
		if isListed && g.holder != hubName {
			err = fmt.Errorf("%w:\n%s", err, c.Shell(g.holder, listing).Stdout)
		}
	}
	return err
}

func sortedGauges(held usage) []gauge {
	return slices.SortedFunc(maps.Keys(held), func(a, b gauge) int { return strings.Compare(a.unit+a.holder, b.unit+b.holder) })
}

func tabulate(hourly []usage) string {
	var table strings.Builder
	for _, g := range sortedGauges(hourly[len(hourly)-1]) {
		fmt.Fprintf(&table, "%-40s %-15s", g.holder, g.unit)
		for _, held := range hourly {
			fmt.Fprintf(&table, " %7d", held[g])
		}
		table.WriteString("\n")
	}
	return table.String()
}
