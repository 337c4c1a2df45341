package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"raftup.dev/raftup/test/harness"
)

const (
	monitoredNodes = 1000
	monitoredPods  = 20_000
	nodeConditions = 4
)

// BenchmarkMonitor runs the monitor, with its history, against a real API
// server that holds a quarter of the pods and then all. Growth of 4 would be linear.
// Then it goes on with the history of a month, of which it must forget a day. Growth of 1 would be none.
func BenchmarkMonitor(b *testing.B) {
	api, _ := harness.BareAPIServer(b)
	api.ContentType = runtime.ContentTypeProtobuf
	client := kubernetes.NewForConfigOrDie(api)
	harness.Eventually(b, "the default namespace", func() error {
		_, err := client.CoreV1().ServiceAccounts("default").Create(b.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
		return err
	})
	kubeconfig := writeKubeconfig(b, api)
	inBulk(b, 0, monitoredNodes, func(index int) error { return addBenchNode(b, client, index) })
	inBulk(b, 0, monitoredPods/4, func(index int) error { return addBenchPod(b, client, index) })
	small := measureMonitor(b, kubeconfig, monitoredPods/4, filepath.Join(b.TempDir(), "history.db"))
	inBulk(b, monitoredPods/4, monitoredPods, func(index int) error { return addBenchPod(b, client, index) })
	full := measureMonitor(b, kubeconfig, monitoredPods, filepath.Join(b.TempDir(), "history.db"))
	long := measureMonitor(b, kubeconfig, monitoredPods, monthOfHistory(b).Path)

	reportSeconds(b, "snapshot", full.snapshot)
	reportSeconds(b, "first-rows", full.first)
	b.ReportMetric(full.peakMiB, "peak-RSS-MiB")
	b.ReportMetric(full.snapshot.Seconds()/small.snapshot.Seconds(), "time-growth")
	b.ReportMetric(full.privateMiB, "private-MiB")
	b.ReportMetric(full.privateMiB/small.privateMiB, "memory-growth")
	b.ReportMetric(long.peakMiB, "long-peak-RSS-MiB")
	b.ReportMetric(long.privateMiB, "long-private-MiB")
	b.ReportMetric(long.privateMiB/full.privateMiB, "memory-growth-with-history")
}

type monitorCost struct {
	// first is from the start to the first snapshot's last row. snapshot is from taking one to its last row.
	first, snapshot time.Duration
	// peakMiB includes the pages of the executable, which other processes share. privateMiB does not.
	peakMiB, privateMiB float64
}

func measureMonitor(b *testing.B, kubeconfig string, pods int, history string) (cost monitorCost) {
	cmd := harness.Command("monitor", "--kubeconfig", kubeconfig, "--no-slurm", "--interval=2s", "--log-level=debug",
		"--cluster=lab", "--history", history, "--history-max-age=28d")
	var log bytes.Buffer
	cmd.Stderr = &log
	stdout, err := cmd.StdoutPipe()
	harness.Must(b, err)
	began := time.Now()
	harness.Must(b, cmd.Start())
	defer time.AfterFunc(harness.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	var arrivals []time.Time
	for lines, rows := bufio.NewScanner(stdout), 0; len(arrivals) < runs && lines.Scan(); {
		if rows++; rows%(pods+nodeConditions*monitoredNodes) == 0 {
			arrivals = append(arrivals, time.Now())
		}
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	harness.Must(b, err)
	harness.Must(b, cmd.Process.Signal(syscall.SIGTERM))
	err = cmd.Wait()
	snapshots := regexp.MustCompile(`time=(\S+) .* pods=`+strconv.Itoa(pods)+` .* took=(\S+)`).FindAllStringSubmatch(log.String(), -1)
	if err != nil || len(arrivals) < runs || len(snapshots) < runs {
		b.Fatalf("the monitor gave %d whole snapshots, %v:\n%s", len(arrivals), err, &log)
	}
	var times []time.Duration
	for index, arrival := range arrivals {
		encoded, err := time.Parse(time.RFC3339, snapshots[index][1])
		harness.Must(b, err)
		took, err := time.ParseDuration(snapshots[index][2])
		harness.Must(b, err)
		times = append(times, arrival.Sub(encoded.Add(-took)))
	}
	mebibytes := func(field string) float64 {
		kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
		harness.Must(b, err)
		return kibibytes / 1024
	}
	return monitorCost{first: arrivals[0].Sub(began), snapshot: median(times), peakMiB: mebibytes("VmHWM"), privateMiB: mebibytes("RssAnon")}
}

func writeKubeconfig(b *testing.B, api *rest.Config) string {
	path := filepath.Join(b.TempDir(), "kubeconfig")
	harness.Must(b, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"bare": {Server: api.Host, CertificateAuthorityData: api.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"bare": {ClientCertificateData: api.CertData, ClientKeyData: api.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{"bare": {Cluster: "bare", AuthInfo: "bare"}},
		CurrentContext: "bare",
	}, path))
	return path
}

func inBulk(b *testing.B, from, to int, add func(index int) error) {
	var group errgroup.Group
	group.SetLimit(32)
	for index := from; index < to; index++ {
		group.Go(func() error { return add(index) })
	}
	harness.Must(b, group.Wait())
}

func addBenchNode(b *testing.B, client kubernetes.Interface, index int) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", index)}}
	for _, name := range [nodeConditions]corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeReady} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: name, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(name), Message: "kubelet reports on " + string(name), LastTransitionTime: metav1.Now(),
		})
	}
	_, err := client.CoreV1().Nodes().Create(b.Context(), node, metav1.CreateOptions{})
	return err
}

func addBenchPod(b *testing.B, client kubernetes.Interface, index int) error {
	pod := harness.Pod("default", fmt.Sprint("train-", index), fmt.Sprint("node-", index%monitoredNodes), harness.Idle)
	pod.Annotations = map[string]string{"slurm.coreweave.com/job-id": strconv.Itoa(index / 4), "notes": strings.Repeat("x", 1000)}
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi")}
	pod, err := client.CoreV1().Pods("default").Create(b.Context(), pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}}}
	for _, name := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: name, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
	}
	_, err = client.CoreV1().Pods("default").UpdateStatus(b.Context(), pod, metav1.UpdateOptions{})
	return err
}
