package cluster

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// State is what a cluster is doing.
type State string

// The states of a cluster.
const (
	Running State = "running"
	Paused  State = "paused"
	Stopped State = "stopped"
	// Incomplete clusters are being created or deleted, or that was cut short.
	Incomplete State = "incomplete"
	// Unreadable clusters have a damaged description, or a newer release's.
	Unreadable State = "unreadable"
)

// NodeState is what a node is doing.
type NodeState string

// The states of a node. It is unknown while the API server does not answer.
const (
	NodeReady    NodeState = "Ready"
	NodeNotReady NodeState = "NotReady"
	NodePaused   NodeState = "Paused"
	NodeStopped  NodeState = "Stopped"
	NodeUnknown  NodeState = "Unknown"
)

// Summary is a cluster's line in the list.
type Summary struct {
	Name       string    `json:"name"`
	State      State     `json:"state"`
	Problem    string    `json:"problem,omitempty"`
	NodeCount  int       `json:"nodeCount"`
	Kubernetes string    `json:"kubernetesVersion,omitempty"`
	Server     string    `json:"server,omitempty"`
	Created    time.Time `json:"created,omitzero"`
}

// Status is all that is known of a cluster.
type Status struct {
	Summary
	Folder string `json:"folder"`
	// Release is the version of the raftup whose daemons it runs, or empty if that is not known.
	Release           string           `json:"release,omitempty"`
	Network           spec.Network     `json:"network"`
	Ports             []spec.Port      `json:"ports,omitempty"`
	KubeconfigExpires time.Time        `json:"kubeconfigExpires,omitzero"`
	Processes         []process.Status `json:"processes,omitempty"`
	Nodes             []NodeStatus     `json:"nodes"`
	// DiskFreeBytes is the room on the disk that holds Folder, and so all sandboxes.
	DiskFreeBytes int64 `json:"diskFreeBytes"`
	// Database is nil while etcd does not answer.
	Database *agentapi.Database `json:"etcd,omitempty"`
	Warnings []string           `json:"warnings,omitempty"`
}

// NodeStatus is one node's part of a Status.
type NodeStatus struct {
	Name     string    `json:"name"`
	Role     spec.Role `json:"role"`
	Enrolled bool      `json:"enrolled,omitempty"`
	State    NodeState `json:"state"`
	// Kubernetes is the version that its kubelet last reported.
	Kubernetes         string             `json:"kubernetesVersion,omitempty"`
	Address            netip.Addr         `json:"address"`
	PodRange           netip.Prefix       `json:"podRange"`
	CPUs               *resource.Quantity `json:"cpus,omitempty"`
	Memory             *resource.Quantity `json:"memory,omitempty"`
	CertificatesExpire time.Time          `json:"certificatesExpire,omitzero"`
	Processes          []process.Status   `json:"processes,omitempty"`
	// DiskFreeBytes is a machine's last report of the room for its volumes.
	DiskFreeBytes int64 `json:"diskFreeBytes,omitempty"`
	DiskPressure  bool  `json:"diskPressure,omitempty"`
	// ReleasesFreeBytes is a machine's room for another release. A later release's upgrade reads it.
	ReleasesFreeBytes *int64 `json:"releasesFreeBytes,omitempty"`
}

// List describes every cluster, from its folder alone.
func List(state home.Home) ([]Summary, error) {
	folders, err := state.Clusters()
	if err != nil {
		return nil, err
	}
	summaries := []Summary{}
	for _, folder := range folders {
		cluster, err := folder.Load()
		_, missing := errors.AsType[*home.NotFoundError](err)
		switch {
		case errors.Is(err, fs.ErrPermission):
			return nil, err
		case missing:
			summaries = append(summaries, Summary{Name: folder.Name, State: Incomplete})
		case err != nil:
			summaries = append(summaries, Summary{Name: folder.Name, State: Unreadable, Problem: err.Error()})
		default:
			summaries = append(summaries, summarize(folder, cluster))
		}
	}
	return summaries, nil
}

func summarize(folder home.Cluster, cluster *spec.Cluster) Summary {
	summary := Summary{Name: folder.Name, State: Stopped, NodeCount: len(cluster.Nodes) + len(cluster.Machines), Server: cluster.Server(), Created: cluster.Created}
	summary.Kubernetes = cluster.KubernetesVersion
	if !cluster.Complete {
		summary.State = Incomplete
	} else if folder.Paused() {
		summary.State = Paused
	} else if cluster.Detached || folder.Init().Running() {
		summary.State = Running
	}
	return summary
}

// Inspect describes one cluster. It takes no lock, and needs neither the keeper nor the API server.
func Inspect(ctx context.Context, folder home.Cluster) (Status, error) {
	cluster, err := folder.Load()
	if err != nil {
		return Status{}, err
	}
	status := Status{Summary: summarize(folder, cluster), Folder: folder.Dir, Network: cluster.Network, Ports: Ports(cluster)}
	if own, err := release.ID(); err == nil && own == cluster.Release {
		status.Release = release.Version().Raftup
	}
	if admin := identity.AdminCertificate(folder); admin != nil {
		status.KubeconfigExpires = admin.NotAfter
	}
	var registered []corev1.Node
	if status.State == Paused {
		status.Processes = process.StatusOf(folder.Init(), folder.Keeper())
	} else if cluster.Detached || folder.Init().Running() {
		status.Processes = process.StatusOf(folder.Init(), folder.Keeper())
		if registered, err = listNodes(ctx, folder); err != nil {
			status.Problem = "the API server does not answer: " + err.Error()
		}
	}
	for _, node := range cluster.Nodes {
		status.Nodes = append(status.Nodes, inspectNode(folder, cluster.Effective(node), apistate.FindNode(registered, node.Name)))
	}
	status.inspectMachines(ctx, folder, cluster, registered)
	for i, node := range status.Nodes {
		if found := apistate.FindNode(registered, node.Name); found != nil {
			status.Nodes[i].Kubernetes = found.Status.NodeInfo.KubeletVersion
		}
	}
	if cluster.Upgrading {
		status.Warnings = append(status.Warnings, "an upgrade has not finished: run `raftup upgrade`")
	}
	status.inspectRoom(ctx, folder, cluster.Replicated, registered)
	status.Warnings = append(status.Warnings, mountWarnings(folder, cluster)...)
	if len(registered) > 0 {
		status.Warnings = append(status.Warnings, loadBalancerWarnings(ctx, folder)...)
	}
	if len(registered) > 0 && len(cluster.Enrolled()) > 0 {
		due := backupsDueSince(registered, folder.Keeper().Started())
		status.Warnings = append(status.Warnings, backupWarnings(backup.Daily.Newest(folder), due, time.Now(), registered)...)
	}
	return status, nil
}

func listNodes(ctx context.Context, folder home.Cluster) ([]corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	api, err := APIClient(folder)
	if err != nil {
		return nil, err
	}
	var list corev1.NodeList
	err = api.CoreV1().RESTClient().Get().Resource("nodes").MaxRetries(0).Do(ctx).Into(&list)
	return list.Items, err
}

func inspectNode(folder home.Cluster, node spec.Node, registered *corev1.Node) NodeStatus {
	root := folder.Node(node.Name)
	status := NodeStatus{
		Name: node.Name, Role: node.Role, State: NodeStopped,
		Address: node.Address, PodRange: node.PodRange, CPUs: node.CPUs, Memory: node.Memory,
	}
	_, status.CertificatesExpire = identity.CredentialsDir(root.Path(nodefs.CredentialsDir)).Check(identity.NodePurposes, time.Now())
	if node.Stopped || !folder.Init().Running() {
		return status
	}
	init := folder.Sandbox(node.Name)
	programs := []process.Record{init}
	for _, name := range nodefs.Programs {
		programs = append(programs, root.Program(name))
	}
	status.Processes = process.StatusOf(programs...)
	if len(status.Processes) > 0 && status.Processes[0].Name == init.Name {
		status.Processes[0].Name = "init"
	}
	switch kubelet := root.Program(nodefs.Kubelet); {
	case folder.Paused():
		status.State = NodePaused
	case registered == nil:
		status.State = NodeUnknown
	case kubelet.Running() && apistate.CheckNode(registered, kubelet.Started(), true) == nil:
		status.State = NodeReady
	default:
		status.State = NodeNotReady
	}
	return status
}
