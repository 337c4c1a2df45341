// Package placement decides which node a volume goes to. It does no I/O.
package placement

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "raftup.dev/raftup/api/v1"
	clusterspec "raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume"
)

// namedNodes bounds how many nodes a refusal names for each reason.
const namedNodes = 3

// NotReported is the refusal for a node whose agent has only just started.
const NotReported = "has not reported its storage"

var errNoRoom = errors.New("too little room")

// Cluster is the nodes, and what has been promised on them.
type Cluster struct {
	nodes   []corev1.Node
	reports map[string]volume.Report
	// promised is, for each disk, the space that volumes may still fill.
	promised map[string]int64
	volumes  map[string]int
}

// NewCluster adds up the promises of the volumes that have been placed.
func NewCluster(nodes []corev1.Node, volumes []v1.HostVolume) *Cluster {
	cluster := &Cluster{nodes: nodes, reports: map[string]volume.Report{}, promised: map[string]int64{}, volumes: map[string]int{}}
	for i := range nodes {
		if report, found := volume.ReportOf(&nodes[i]); found {
			cluster.reports[nodes[i].Name] = report
		}
	}
	for i := range volumes {
		hv := &volumes[i]
		if report, found := cluster.reports[hv.Status.NodeName]; found {
			cluster.volumes[hv.Status.NodeName]++
			if takesRoom(&hv.Spec, report) {
				cluster.promised[report.Disk] = min(cluster.promised[report.Disk]+untaken(hv), volume.MaxBytes)
			}
		}
	}
	return cluster
}

// takesRoom is false for a registered path, and for a plain folder in a sandbox, whose size is only a label, as on kind.
func takesRoom(spec *v1.HostVolumeSpec, report volume.Report) bool {
	return spec.HostPath == "" && (!report.Borrowed || !volume.MakesFolders(volume.PluginOf(spec)))
}

// untaken is the part of a volume's promise that its node still reports as free.
func untaken(hv *v1.HostVolume) int64 {
	taken := hv.Status.Used
	if volume.PluginOf(&hv.Spec) == volume.PluginExt4 {
		taken = hv.Status.Capacity
	}
	return max(0, Promise(hv)-volume.Bytes(taken))
}

// Promise is how much of its node's disk a volume may take.
func Promise(hv *v1.HostVolume) int64 {
	switch {
	case hv.Spec.HostPath != "":
		return 0
	case volume.Condition(hv, volume.Resized).Reason == volume.ReasonResizeFailed:
		return volume.Bytes(hv.Status.Capacity)
	}
	return max(volume.RequestedBytes(&hv.Spec), volume.Bytes(hv.Status.Capacity))
}

// Nodes returns every node.
func (c *Cluster) Nodes() []corev1.Node { return c.nodes }

// Room is the size up to which a node can take a volume, or let one grow.
func (c *Cluster) Room(spec *v1.HostVolumeSpec, node string) int64 {
	report := c.reports[node]
	if !takesRoom(spec, report) {
		return volume.MaxBytes
	}
	return max(0, report.FreeBytes-report.KeptBytes-c.promised[report.Disk])
}

// CheckGrowth says why a volume cannot grow to a size.
func (c *Cluster) CheckGrowth(hv *v1.HostVolume, bytes int64) error {
	if limit := volume.Bytes(hv.Spec.Capacity.Max); limit > 0 && bytes > limit {
		return fmt.Errorf("the volume's maximum size is %s: raise spec.capacity.max first", hv.Spec.Capacity.Max)
	}
	if room := c.Room(&hv.Spec, hv.Status.NodeName); bytes-Promise(hv) > room {
		return fmt.Errorf("node %s has only %s that is free and not promised", hv.Status.NodeName, volume.FormatBytes(room))
	}
	return nil
}

// Choose returns the best node for a volume, or says why each one will not do.
func (c *Cluster) Choose(spec *v1.HostVolumeSpec) (string, error) {
	if err := Validate(spec); err != nil {
		return "", err
	}
	var (
		candidates []*corev1.Node
		tooSmall   []string
		mostRoom   int64
	)
	refusals := map[string][]string{}
	for i := range c.nodes {
		node := &c.nodes[i]
		if spec.NodeName != "" && spec.NodeName != node.Name {
			continue
		}
		if err := cmp.Or(c.Suits(spec, node), c.welcomes(spec, node)); errors.Is(err, errNoRoom) {
			tooSmall, mostRoom = append(tooSmall, node.Name), max(mostRoom, c.Room(spec, node.Name))
		} else if err != nil {
			refusals[err.Error()] = append(refusals[err.Error()], node.Name)
		} else {
			candidates = append(candidates, node)
		}
	}
	// No two nodes report the same room, and only the largest is of use to know.
	if len(tooSmall) > 0 {
		refusals[fmt.Sprintf("only %s is free and not promised", volume.FormatBytes(mostRoom))] = tooSmall
	}
	switch {
	case len(candidates) > 0:
		return slices.MinFunc(candidates, c.compare).Name, nil
	case len(refusals) > 0:
		return "", explain(refusals)
	case spec.NodeName != "":
		return "", fmt.Errorf("there is no node %q", spec.NodeName)
	}
	return "", errors.New("the cluster has no nodes")
}

// compare puts first a node that ordinary pods can run on, and then the least loaded.
func (c *Cluster) compare(a, b *corev1.Node) int {
	return cmp.Or(
		cmp.Compare(barriers(a), barriers(b)),
		cmp.Compare(c.volumes[a.Name], c.volumes[b.Name]),
		cmp.Compare(a.Name, b.Name))
}

// Validate refuses rules that no node could be checked against.
func Validate(spec *v1.HostVolumeSpec) error {
	if mode := volume.AccessModeOf(spec); volume.IsShared(spec) && mode != v1.SingleNodeWriter && mode != v1.SingleNodeMultiWriter {
		return fmt.Errorf("every sandbox can write to a volume of the plugin %s, so it cannot be %s: use the plugin %s", spec.Plugin, mode, volume.PluginMkdir)
	}
	if _, err := metav1.LabelSelectorAsSelector(spec.NodeSelector); err != nil {
		return fmt.Errorf("nodeSelector: %w", err)
	}
	for _, constraint := range spec.Constraints {
		if err := ValidateConstraint(constraint); err != nil {
			return err
		}
	}
	return nil
}

// Allows says why a volume's own rules keep it from a node.
func Allows(spec *v1.HostVolumeSpec, node *corev1.Node) error {
	if spec.Pool != "" && spec.Pool != volume.AllPools && spec.Pool != volume.PoolOf(node) {
		return fmt.Errorf("not in pool %s", spec.Pool)
	}
	if spec.NodeSelector != nil {
		if selector, err := metav1.LabelSelectorAsSelector(spec.NodeSelector); err != nil || !selector.Matches(labels.Set(node.Labels)) {
			return errors.New("does not match the node selector")
		}
	}
	for _, constraint := range spec.Constraints {
		if met, err := meets(node, constraint); err != nil || !met {
			return fmt.Errorf("fails the constraint %s", describe(constraint))
		}
	}
	return nil
}

// Suits says why a node cannot hold a volume of any size. It leaves taints and cordons to the caller.
func (c *Cluster) Suits(spec *v1.HostVolumeSpec, node *corev1.Node) error {
	if err := Allows(spec, node); err != nil {
		return err
	}
	if !volume.NodeReady(node) {
		return errors.New("not ready")
	}
	report, found := c.reports[node.Name]
	if !found {
		return errors.New(NotReported)
	}
	if _, isControlPlane := node.Labels[clusterspec.RoleLabel(clusterspec.ControlPlane)]; volume.IsShared(spec) && !isControlPlane {
		return errors.New("not the control plane, which holds the shared volumes")
	}
	plugin := volume.PluginOf(spec)
	if _, offered := node.Labels[volume.PluginLabelPrefix+plugin]; plugin != "" && !offered {
		return fmt.Errorf("plugin %s: %s", plugin, cmp.Or(report.Problems[plugin], "not installed"))
	}
	return nil
}

func (c *Cluster) welcomes(spec *v1.HostVolumeSpec, node *corev1.Node) error {
	// A volume that says nothing of nodes must land where a pod that says nothing can follow.
	narrowed := spec.NodeName != "" || spec.Pool != "" || spec.NodeSelector != nil || len(spec.Constraints) > 0 || volume.IsShared(spec)
	switch room := c.Room(spec, node.Name); {
	case spec.NodeName == "" && node.Spec.Unschedulable && !volume.IsShared(spec):
		return errors.New("cordoned")
	case !narrowed && barriers(node) > 0:
		return errors.New("tainted, so used only when asked for")
	case volume.RequestedBytes(spec) > room:
		return errNoRoom
	}
	return nil
}

// barriers counts the taints that keep pods off a node.
func barriers(node *corev1.Node) (count int) {
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			count++
		}
	}
	return count
}

func explain(refusals map[string][]string) error {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(refusals)) {
		names := slices.Sorted(slices.Values(refusals[reason]))
		if len(names) > namedNodes {
			names = append(names[:namedNodes], fmt.Sprintf("%d more", len(names)-namedNodes))
		}
		parts = append(parts, strings.Join(names, ", ")+": "+reason)
	}
	return fmt.Errorf("no node can hold the volume (%s)", strings.Join(parts, "; "))
}
