// Package why reads a history and names the likely cause of a job's, pod's or node's state.
package why

import (
	"fmt"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

// Cause is a kind of answer. Scripts depend on the values, and more may be added.
type Cause string

// The causes.
const (
	// Unknown means that the history holds no explanation.
	Unknown Cause = "Unknown"
	// None means that nothing is wrong.
	None Cause = "None"

	OOMKilled       Cause = "OOMKilled"
	Evicted         Cause = "Evicted"
	Preempted       Cause = "Preempted"
	ContainerFailed Cause = "ContainerFailed"
	CannotStart     Cause = "CannotStart"
	Unschedulable   Cause = "Unschedulable"
	PodFailed       Cause = "PodFailed"
	Deleted         Cause = "Deleted"

	NodeLost      Cause = "NodeLost"
	NodeNotReady  Cause = "NodeNotReady"
	NodeCondition Cause = "NodeCondition"
	Cordoned      Cause = "Cordoned"

	SlurmDrain    Cause = "SlurmDrain"
	SlurmNodeDown Cause = "SlurmNodeDown"
	TimeLimit     Cause = "TimeLimit"
	Cancelled     Cause = "Cancelled"
	Queued        Cause = "Queued"
)

// Answer is the likely cause and what happened around it.
type Answer struct {
	Subject state.Ref `json:"subject"`
	Cause   Cause     `json:"cause"`
	// Summary is one sentence.
	Summary string `json:"summary"`
	// Node and Time say where and when the cause struck, if that is known.
	Node string    `json:"node,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// Notes say what the answer leaves out or could not see.
	Notes    []string `json:"notes,omitempty"`
	Timeline []Step   `json:"timeline"`
	// AsOf is when a monitor last watched the cluster.
	AsOf time.Time `json:"asOf,omitzero"`
}

// Step is one line of a timeline.
type Step struct {
	history.Change
	Text string `json:"text"`
}

// Kinds lists what Explain can be asked about.
var Kinds = []state.Kind{state.KindJob, state.KindPod, state.KindNode}

// Explain answers for a job's id, a pod's [NAMESPACE/]NAME or UID, or a node's name in Kubernetes or Slurm.
func Explain(view *history.View, kind state.Kind, id string) (*Answer, error) {
	in := &inquiry{view: view, coverage: view.Coverage(), outages: map[string][]outage{}}
	var answer *Answer
	var err error
	switch kind {
	case state.KindJob:
		answer, err = in.job(id)
	case state.KindPod:
		answer, err = in.pod(id)
	case state.KindNode:
		answer, err = in.node(id)
	default:
		return nil, fmt.Errorf("cannot explain a %q: ask about a job, a pod or a node", kind)
	}
	if err != nil {
		return nil, err
	}
	in.finish(answer)
	return answer, nil
}

// inquiry gathers the evidence for one answer.
type inquiry struct {
	view     *history.View
	coverage []history.Span
	// outages caches outagesOf by node.
	outages  map[string][]outage
	timeline []history.Change
	notes    []string
}

// finding is a candidate cause.
type finding struct {
	cause Cause
	// clause can follow "because".
	clause string
	node   string
	time   time.Time
	// pod is the pod that it struck, if any.
	pod *state.Pod
}

func (f finding) answer(subject state.Ref, summary string) *Answer {
	return &Answer{Subject: subject, Cause: f.cause, Summary: summary, Node: f.node, Time: f.time}
}

// unheardOf explains that the history has nothing on the subject.
func (in *inquiry) unheardOf(kind state.Kind, id string) error {
	if len(in.coverage) == 0 {
		return fmt.Errorf("the history has no %s %q: its monitor has not reached cluster %q yet", kind, id, in.view.Cluster())
	}
	return fmt.Errorf("the history has no %s %q: it covers cluster %q from %s to %s",
		kind, id, in.view.Cluster(), clock(in.coverage[0].Since), clock(in.asOf()))
}

func (in *inquiry) asOf() time.Time {
	if len(in.coverage) == 0 {
		return time.Time{}
	}
	return in.coverage[len(in.coverage)-1].Until
}

func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// quoted sets off a message from the cluster, if there is one.
func quoted(message string) string {
	if message == "" {
		return ""
	}
	return " (" + firstLine(message) + ")"
}
