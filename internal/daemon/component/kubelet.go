package component

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
)

// evictionMargin is the memory that pods may use beyond the node's size, which
// gives the kubelet time to evict one before the kernel kills one.
const evictionMargin = 50 << 20

// Kubelet is the kubelet, for a node on the given machine.
func (n Node) Kubelet(host machine.Facts) (Program, error) {
	kubeconfig, err := n.kubeconfig(identity.ForKubelet)
	if err != nil {
		return Program{}, err
	}
	serving := Credentials.Pair(identity.ForServing)
	settings := kubeletconfig.KubeletConfiguration{
		TypeMeta:          metav1.TypeMeta{APIVersion: kubeletconfig.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"},
		TLSCertFile:       serving,
		TLSPrivateKeyFile: serving,
		Authentication: kubeletconfig.KubeletAuthentication{
			X509:      kubeletconfig.KubeletX509Authentication{ClientCAFile: Credentials.Authority()},
			Webhook:   kubeletconfig.KubeletWebhookAuthentication{Enabled: new(true)},
			Anonymous: kubeletconfig.KubeletAnonymousAuthentication{Enabled: new(false)},
		},
		Authorization:            kubeletconfig.KubeletAuthorization{Mode: kubeletconfig.KubeletAuthorizationModeWebhook},
		ContainerRuntimeEndpoint: "unix://" + nodefs.ContainerdSocket,
		ClusterDomain:            n.Network.Domain,
		ClusterDNS:               []string{n.Network.DNSService().String()},
		RegisterWithTaints:       n.Taints,
		FeatureGates:             n.Kubernetes.FeatureGates,
		SerializeImagePulls:      new(false),
		RegistryPullQPS:          new(int32(0)),
		CgroupDriver:             "cgroupfs",
		FailCgroupV1:             new(false),
		FailSwapOn:               new(false),
		MakeIPTablesUtilChains:   new(false),
		SystemReserved:           n.reserved(host),
		EvictionHard:             map[string]string{"memory.available": fmt.Sprint(evictionMargin)},
	}
	n.setDiskEviction(&settings)
	if host.InUserNamespace && n.Software.Before(37) {
		settings.FeatureGates = map[string]bool{"KubeletInUserNamespace": true}
		maps.Copy(settings.FeatureGates, n.Kubernetes.FeatureGates)
	}
	if n.Kind == nodeconfig.Sandbox {
		settings.StaticPodPath = nodefs.StaticPodDir
	}
	config, err := jsonFile("kubelet.json", settings)
	args := []string{
		"--config=" + config.Path,
		"--kubeconfig=" + kubeconfig.Path,
		"--hostname-override=" + n.Name,
		"--node-ip=" + n.Address.String(),
		"--root-dir=" + nodefs.KubeletDir,
	}
	args = append(args, oomScore(host)...)
	return n.fitKubeletToMachine(Program{Name: nodefs.Kubelet, Args: override(args, n.KubeletArgs), Files: []File{config, kubeconfig}}), err
}

// setDiskEviction leaves a machine with upstream's shares of its disk. A sandbox goes
// by the room that is left, since how full the host's disk is says nothing about it.
func (n Node) setDiskEviction(settings *kubeletconfig.KubeletConfiguration) {
	if n.Kind == nodeconfig.Machine {
		settings.MergeDefaultEvictionSettings = new(true)
		return
	}
	settings.EvictionHard["nodefs.available"], settings.EvictionHard["imagefs.available"] = fmt.Sprint(disk.EvictionRoom), fmt.Sprint(disk.EvictionRoom)
	settings.EvictionPressureTransitionPeriod.Duration = 5 * time.Second
	settings.ImageGCHighThresholdPercent = new(int32(100))
}

// reserved sets aside all of the machine but the node's size. The kubelet then
// reports that size as allocatable, and holds the pods' memory to it.
func (n Node) reserved(host machine.Facts) map[string]string {
	reserved := map[string]string{}
	if n.CPUs != nil {
		rest := max(0, host.MilliCPUs-n.CPUs.MilliValue())
		reserved[string(corev1.ResourceCPU)] = resource.NewMilliQuantity(rest, resource.DecimalSI).String()
	}
	if n.Memory != nil {
		reserved[string(corev1.ResourceMemory)] = fmt.Sprint(max(0, host.Memory-n.Memory.Value()-evictionMargin))
	}
	return reserved
}

// oomScore keeps a program from failing to lower its score, where it may not.
func oomScore(host machine.Facts) []string {
	if host.CanLowerOOMScore {
		return nil
	}
	return []string{fmt.Sprint("--oom-score-adj=", host.OOMScore)}
}
