// Package nodefs names the files, ports and programs of a node.
package nodefs

import (
	"net/netip"
	"path/filepath"

	"raftup.dev/raftup/internal/linux/process"
)

// Paths as the node sees them. They avoid those of a machine's own containerd.
const (
	ProgramsDir = "/opt/raftup"
	// ReleasesDir has a folder for each release, with the executable, its links and its helpers.
	ReleasesDir = ProgramsDir + "/releases"
	// BinDir is a link to the one that the node runs. System pods mount it.
	BinDir     = ProgramsDir + "/bin"
	Executable = BinDir + "/raftup"
	// BuildsDir holds upstream's programs of other versions than the built-in one.
	BuildsDir = ProgramsDir + "/kubernetes"
	// DropInDir is where a machine's administrator adds to containerd's configuration.
	DropInDir = "/etc/raftup/containerd.d"

	StateDir   = "/var/lib/raftup-node"
	ConfigFile = StateDir + "/node.json"
	// CredentialsDir holds the node's key and certificates.
	CredentialsDir = StateDir + "/credentials"
	// AuthorityDir holds the cluster's signing keys, on the control plane only.
	AuthorityDir = StateDir + "/authority"
	// RecordsDir says which programs run. It is on disk so that the host can read it.
	RecordsDir = StateDir + "/records"
	// VolumesDir holds the data of the volumes that raftup makes.
	VolumesDir = StateDir + "/" + Volumes
	Volumes    = "volumes"
	// SharedVolumesDir is the control plane's, and is mounted at the same path in every other sandbox.
	SharedVolumesDir = StateDir + "/shared-volumes"
	// VolumeRecordsDir has a record of each volume.
	VolumeRecordsDir = StateDir + "/" + VolumeRecords
	VolumeRecords    = "volume-records"
	// VolumeFoldersFile lists the folders in which an administrator lets volumes be registered.
	VolumeFoldersFile = StateDir + "/" + VolumeFolders
	VolumeFolders     = "volume-folders"
	// VolumeHoldsDir is shared by a cluster's sandboxes, which list in it the host folders that their volumes have.
	VolumeHoldsDir = StateDir + "/volume-holds"
	// TunnelKeyFile and SiteFile hold an enrolled machine's WireGuard key, and its last list of peers.
	TunnelKeyFile = CredentialsDir + "/tunnel-key.json"
	SiteFile      = StateDir + "/site.json"

	// ContainerdDir holds images, and containers' own files.
	ContainerdDir  = StateDir + "/containerd"
	ContentDir     = ContainerdDir + "/io.containerd.content.v1.content/blobs"
	SnapshotterDir = ContainerdDir + "/io.containerd.snapshotter.v1.overlayfs"
	// ScrapDir holds layers that were replaced, and OffersDir copies of another sandbox's. Each boot empties both.
	ScrapDir  = SnapshotterDir + "/raftup-scrap"
	OffersDir = SnapshotterDir + "/raftup-offers"
	// ImagesDir and ImageCacheDir hold the loaded images, and the pulled ones, of a control plane that is a machine.
	ImagesDir     = StateDir + "/images"
	ImageCacheDir = StateDir + "/image-cache"
	// HistoryFile is what its monitor records.
	HistoryFile = StateDir + "/history/history.db"
	// EtcdDir is on the control plane only.
	EtcdDir = StateDir + "/etcd"

	KubeletDir = "/var/lib/kubelet"
	LogDir     = "/var/log/raftup"

	// RunDir holds sockets and generated configuration, until the node stops.
	RunDir           = "/run/raftup-node"
	ContainerdSocket = RunDir + "/containerd.sock"
	// PrivateRunDir is for root alone. RunDir cannot be, since a pod in a user namespace passes through it.
	PrivateRunDir = RunDir + "/private"
	// etcd takes clients only here, so no pod can reach it, not even one on the host network. A lone member has no peer port either.
	EtcdSocket     = PrivateRunDir + "/etcd.sock"
	EtcdPeerSocket = PrivateRunDir + "/etcd-peer.sock"
	// PolicySocket is where a new pod waits for its NetworkPolicies.
	PolicySocket = PrivateRunDir + "/policy.sock"
	// RegistryHostsDir tells containerd where to pull from.
	RegistryHostsDir = RunDir + "/hosts.d"
)

// Paths at which a sandbox offers what other programs expect of a node that kubeadm has made.
const (
	UsualContainerdSocket = "/run/containerd/containerd.sock"
	StaticPodDir          = "/etc/kubernetes/manifests"
	CNIConfigDir          = "/etc/cni/net.d"
	CNIBinDir             = "/opt/cni/bin"
)

// KubeadmCredentials are the copies of a cluster's keys that lie at such paths.
var KubeadmCredentials = []string{"/etc/kubernetes/pki/ca.key", "/etc/kubernetes/pki/sa.key", "/etc/kubernetes/admin.conf"}

// Ports on a node's address.
const (
	APIPort         = 6443
	KubeletPort     = 10250
	ProxyHealthPort = 10256
	// AgentPort serves the keeper's requests.
	AgentPort = 10270
	// JoinPort signs certificates, on the control plane only.
	JoinPort = 10271
	// EtcdPeerPort is open only in a replicated cluster, and only to holders of etcd's own certificates.
	EtcdPeerPort = 2380
)

// Ports on the loopback of a replicated cluster's nodes. Each leads to a healthy one of several servers.
const (
	LocalAPIPort      = 10273
	LocalJoinPort     = 10274
	LocalRegistryPort = 10275
)

// OnLoopback returns the address of such a port.
func OnLoopback(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
}

// ManagementPort, on the LAN address of a machine that is a control plane, serves administrators' commands.
const ManagementPort = 10272

// RegistryPort, on the gateway's address and on that of each control plane that is a machine, is where nodes pull every image from.
const RegistryPort = 5000

// raftup's nftables tables.
const (
	// FirewallTable lets an enrolled machine's pods out.
	FirewallTable = "raftup"
	// PolicyTable is there only while the cluster has NetworkPolicies.
	PolicyTable = "raftup-policy"
)

// The programs that run on nodes.
const (
	Agent             = "agent"
	Containerd        = "containerd"
	Kubelet           = "kubelet"
	Proxy             = "kube-proxy"
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// QuickStartFlag is raftup's addition to the built-in API server's flags.
const QuickStartFlag = "raftup-quick-start"

// Programs lists them so that each comes after those that it depends on.
var Programs = []string{Agent, Etcd, APIServer, ControllerManager, Scheduler, Containerd, Kubelet, Proxy}

// WorkerPrograms lists those that every node runs, in the same order.
var WorkerPrograms = []string{Agent, Containerd, Kubelet, Proxy}

// Root is where a node's root folder is seen.
type Root string

// Self is the root of the node that this process runs on.
const Self Root = "/"

// Path translates a path inside the node.
func (r Root) Path(inside string) string { return filepath.Join(string(r), inside) }

// Program locates the log and records of one of Programs.
func (r Root) Program(name string) process.Record {
	return process.Record{Name: name, RunDir: r.Path(RecordsDir), LogFile: r.Path(LogDir + "/" + name + ".log")}
}
