// Package config turns the flags of create and its configuration file, in
// raftup's format or kind's, into a checked description of a cluster.
package config

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/base/yamltree"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/spec"
)

// MaxFileSize bounds a configuration.
const MaxFileSize = 1 * textfile.MiB

// Request is everything that a user asked of create.
type Request struct {
	// Cluster has no addresses, ranges or API port but those that were given.
	Cluster spec.Cluster
	// Kubeconfig is empty for kubectl's own choice of file.
	Kubeconfig string
	Retain     bool
	// DryRun ends create after its checks.
	DryRun       bool
	CNIManifests []unstructured.Unstructured
	// Timeout is zero for the default.
	Timeout time.Duration
	// Warnings name what was asked for and will not be done.
	Warnings []string
	// MissingFolders are to be mounted, and are made once every check has passed.
	MissingFolders []string
	// WorkersGiven tells a wish for no workers from no wish.
	WorkersGiven bool
	// ScheduleOnControlPlane leaves the control plane untainted even beside workers.
	ScheduleOnControlPlane bool
	// Kubernetes is zero for the built-in programs.
	Kubernetes kubebuild.Wish
	// ImageMinor is the minor version of Kubernetes that kind's node images stand for, or 0.
	ImageMinor uint
	// Machines have only what a file can say of them. They are for configure, which enrolls them.
	Machines []spec.Machine
	// MachinesGiven tells a wish for no machines from no wish.
	MachinesGiven bool
	// FreePorts are the host ports in Cluster.Ports that the file left to chance.
	FreePorts []uint16

	// cni is a manifest's path, noCNI, or empty for the built-in network.
	cni string
	// makeMountSources is set for kind's files, since Docker makes missing folders.
	makeMountSources bool
	// images are the places in kind's file that name one.
	images []value
	read   yamltree.Reader
}

// Load reads the file that the flags name, if any, lays the flags over it, and checks the result.
func Load(flags Flags) (*Request, error) {
	r := &Request{}
	r.setWorkers(0)
	if flags.Config != "" {
		if err := r.readFile(flags.Config, flags.Stdin); err != nil {
			return nil, err
		}
	}
	if err := r.override(flags); err != nil {
		return nil, err
	}
	if flags.KindNames {
		r.Cluster.TakeKindNames()
	}
	if count := r.controlPlanes(); count%2 == 0 {
		r.warn(fmt.Errorf("%d control planes outlast no more failures than %d would: choose an odd number", count, count-1))
	}
	r.Cluster.FitPodRanges()
	if err := r.Cluster.Validate(); err != nil {
		return nil, err
	}
	for _, step := range []func() error{r.loadCNI, r.checkCAFiles, r.checkMountSources, r.expandDevices} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Request) readFile(path string, stdin io.Reader) (err error) {
	var text []byte
	dir := filepath.Dir(path)
	if path == "-" {
		path = "standard input"
		text, err = textfile.ReadFrom(stdin, path, MaxFileSize)
	} else {
		text, err = textfile.Read(hostPath(".", path), MaxFileSize)
	}
	if err != nil {
		return err
	}
	// A pipe, as from <(command), has no folder to speak of.
	if dir == "/dev" || dir == "/dev/fd" || strings.HasPrefix(dir, "/proc/") {
		dir = "."
	}
	documents, err := r.parseDocuments(value{file: path}, text)
	switch {
	case err != nil:
		return err
	case len(documents) == 0:
		return fmt.Errorf("%s is empty: %s", path, headerAdvice)
	case len(documents) > 1:
		return documents[1].errorf("a second YAML document starts here, and a configuration is only one")
	}
	return r.readDocument(documents[0], hostPath(".", dir))
}

const headerAdvice = "a configuration starts with `apiVersion: " + APIVersion + "` and `kind: Cluster`"

func (r *Request) readDocument(root value, dir string) error {
	for _, key := range []string{"apiVersion", "kind"} {
		if !root.get(key).isEmpty() {
			continue
		}
		for _, child := range root.children {
			if _, near := nearest(child.key, []string{key}); near && child.key != key {
				return unknownKey(child, []string{key})
			}
		}
		return root.errorf("%s is missing: %s", key, headerAdvice)
	}
	version, kind := root.get("apiVersion"), root.get("kind")
	switch {
	case version.text != APIVersion && strings.HasPrefix(version.text, "raftup.dev/"):
		return version.errorf("this raftup reads %s, not %q: correct it, or use a newer raftup", APIVersion, version.text)
	case version.text != APIVersion && version.text != kindAPIVersion:
		return version.errorf("raftup reads %s and %s, not %q", APIVersion, kindAPIVersion, version.text)
	case kind.text != "Cluster":
		return kind.errorf("expected Cluster, not %q", kind.text)
	}
	if name := root.get("name"); name.text != "" {
		if err := spec.ValidateName(name.text); err != nil {
			return name.errorf("%w", err)
		}
	}
	if version.text == kindAPIVersion {
		return r.readKind(root)
	}
	return r.readNative(root, dir)
}

// setWorkers adds or drops workers at the end of the list of nodes, which begins with the control planes.
func (r *Request) setWorkers(count int) {
	r.Cluster.Nodes = slices.Concat(r.resized(spec.ControlPlane, max(r.controlPlanes(), 1)), r.resized(spec.Worker, count))
}

func (r *Request) setControlPlanes(count int) {
	r.Cluster.Nodes = slices.Concat(r.resized(spec.ControlPlane, count), r.resized(spec.Worker, len(r.Cluster.WithRole(spec.Worker))))
	r.Cluster.Replicated = count > 1
}

func (r *Request) controlPlanes() int { return len(r.Cluster.WithRole(spec.ControlPlane)) }

// resized returns so many nodes of a role, with those that there are first.
func (r *Request) resized(role spec.Role, count int) (nodes []spec.Node) {
	name, flag := spec.WorkerName, "--workers"
	if role == spec.ControlPlane {
		name, flag = spec.ControlPlaneName, "--control-planes"
	}
	for _, node := range r.Cluster.WithRole(role) {
		if len(nodes) < count {
			nodes = append(nodes, *node)
		} else if !reflect.ValueOf(node.NodeSettings).IsZero() {
			r.warn(errors.New(flag + " leaves out " + node.Name + ", so the file's settings for it do not apply"))
		}
	}
	for len(nodes) < count {
		nodes = append(nodes, spec.Node{Name: name(len(nodes) + 1), Role: role})
	}
	return nodes
}

func (r *Request) warn(problem error) { r.Warnings = append(r.Warnings, problem.Error()) }

// portTarget is how spec.Port names a node.
func (r *Request) portTarget(node spec.Node) string {
	if node.Role == spec.ControlPlane && !r.Cluster.Replicated {
		return ""
	}
	return node.Name
}
