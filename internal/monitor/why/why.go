// Package why reads a history and names the cause of a job's, pod's, node's or volume's state.
// The rules that it goes by are in rules.go.
package why

import (
	"fmt"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// Verdict is a cause, without what happened around it.
type Verdict struct {
	Subject state.Ref `json:"subject"`
	Cause   Cause     `json:"cause"`
	// Summary lacks its last full stop.
	Summary string `json:"summary"`
	// Next is what to do about it, in whole sentences.
	Next string `json:"next,omitempty"`
	// Blame is where the cause lies, which may be the subject. Verdicts with the same Blame and Cause have one cause.
	Blame state.Ref `json:"blame,omitzero"`
	// Node and Time say where and when the cause struck, if that is known.
	Node string    `json:"node,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// Level is how the subject fares now, so a job that runs again after a failure is not in trouble.
	Level words.Level `json:"-"`
}

// Answer is a verdict and what happened around it.
type Answer struct {
	Verdict
	// Runs lists the runs of a job that was requeued.
	Runs []Run `json:"runs,omitempty"`
	// Silent lists the sources of this answer that are not heard any more.
	Silent []history.Silence `json:"silent,omitempty"`
	// Notes say what the answer leaves out or could not see.
	Notes []string `json:"notes,omitempty"`
	// Timeline holds the subject's own changes, and those of the cause.
	Timeline []Step `json:"timeline"`
	// Context is the trouble nearby that is not the cause.
	Context []Step `json:"context,omitempty"`
	// AsOf is when a monitor last watched the cluster.
	AsOf time.Time `json:"asOf,omitzero"`
}

// Step is one line of a timeline.
type Step struct {
	history.Change
	Text string `json:"text"`
}

// Kinds lists what Explain can be asked about.
var Kinds = []state.Kind{state.KindJob, state.KindPod, state.KindNode, state.KindVolume}

// Explain answers for a job's id or key, a pod's or claim's [NAMESPACE/]NAME or UID, or a node's name in Kubernetes or Slurm.
func Explain(view *history.View, kind state.Kind, id string) (*Answer, error) {
	return New(view).Explain(kind, id)
}

// Explain is the function of that name, with what the Inquiry has read so far.
func (in *Inquiry) Explain(kind state.Kind, id string) (*Answer, error) {
	r := &report{Inquiry: in}
	var err error
	switch kind {
	case state.KindJob:
		err = r.explainJob(id)
	case state.KindPod:
		err = r.explainPod(id)
	case state.KindNode, state.KindSlurmNode:
		err = r.explainNode(kind, id)
	case state.KindVolume:
		err = r.explainVolume(id)
	default:
		err = fmt.Errorf("cannot explain a %q: ask about a job, a pod, a node or a volume", kind)
	}
	if err != nil {
		return nil, err
	}
	return r.finish(), nil
}
