package state

import "fmt"

// Kind is a sort of Object.
type Kind string

// The kinds. They are stored in histories and printed in JSON.
const (
	KindPod       Kind = "pod"
	KindNode      Kind = "node"
	KindVolume    Kind = "volume"
	KindEvent     Kind = "event"
	KindJob       Kind = "job"
	KindSlurmNode Kind = "slurm-node"
)

// Ref names an Object.
type Ref struct {
	Kind Kind `json:"kind"`
	// Key tells it from all others of its kind: a UID, a node's name or a raw job id.
	// A job whose id has gone to another has the key ID@TIME.
	Key       string `json:"key"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String gives the name as people write it, such as "pod team/train-0".
func (r Ref) String() string {
	if r.Namespace == "" {
		return string(r.Kind) + " " + r.Name
	}
	return string(r.Kind) + " " + r.Namespace + "/" + r.Name
}

// Object is one state of something that the monitor follows.
type Object interface {
	// Kind also works on a nil pointer.
	Kind() Kind
	Ref() Ref
	// Facts lists what is true in this state. One that the state before lacked is a change.
	Facts() []Fact
}

// Kind implements Object.
func (*Pod) Kind() Kind { return KindPod }

// Kind implements Object.
func (*Node) Kind() Kind { return KindNode }

// Kind implements Object.
func (*Volume) Kind() Kind { return KindVolume }

// Kind implements Object.
func (*Event) Kind() Kind { return KindEvent }

// Kind implements Object.
func (*Job) Kind() Kind { return KindJob }

// Kind implements Object.
func (*SlurmNode) Kind() Kind { return KindSlurmNode }

// Ref implements Object.
func (p *Pod) Ref() Ref { return Ref{KindPod, p.UID, p.Namespace, p.Name} }

// Ref implements Object.
func (n *Node) Ref() Ref { return Ref{KindNode, n.Name, "", n.Name} }

// Ref implements Object.
func (v *Volume) Ref() Ref { return Ref{KindVolume, v.UID, v.Namespace, v.Name} }

// Ref implements Object.
func (e *Event) Ref() Ref { return Ref{KindEvent, e.UID, "", e.Reason} }

// Ref implements Object.
func (j *Job) Ref() Ref {
	if j.Superseded {
		return Ref{KindJob, fmt.Sprint(j.RawID, "@", j.Submitted.Unix()), "", j.ID}
	}
	return Ref{KindJob, j.RawID, "", j.ID}
}

// Ref implements Object.
func (n *SlurmNode) Ref() Ref { return Ref{KindSlurmNode, n.Name, "", n.Name} }

// Removal says how an Object left the monitor's sight.
type Removal string

// The removals.
const (
	Deleted Removal = "Deleted"
	// Unwatched is a pod that may only have stopped matching the label selector.
	Unwatched Removal = "Unwatched"
	// Forgotten is a job that Slurm no longer lists.
	Forgotten Removal = "Forgotten"
)

// Observer is told what a Kubernetes source sees. Calls for one kind come in
// order, those for different kinds at the same time.
type Observer interface {
	Changed(Object)
	Removed(Object, Removal)
	// Synced follows the Changed calls for everything that existed at the start.
	Synced(Kind)
	// Reached reports the outcome of each request for a kind.
	Reached(Kind, error)
}
