package state

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/slurm"
)

// Topic is the side of an object that a Fact is about.
type Topic string

// The topics. They are stored in histories and printed in JSON.
const (
	TopicLife       Topic = "life"
	TopicPhase      Topic = "phase"
	TopicContainer  Topic = "container"
	TopicCondition  Topic = "condition"
	TopicScheduling Topic = "scheduling"
	TopicWarning    Topic = "warning"
	// TopicSlurm is the state of a Slurm job or node.
	TopicSlurm Topic = "slurm"
	// TopicSlurmReason is a Slurm node being taken out of service, with the reason given.
	TopicSlurmReason Topic = "slurm-reason"
)

// The values of Fact.State that are raftup's own, besides each Removal.
const (
	Created     = "Created"
	Submitted   = "Submitted"
	Terminating = "Terminating"
	Waiting     = "Waiting"
	Started     = "Started"
	Exited      = "Exited"
	Cordoned    = "Cordoned"
	Schedulable = "Schedulable"
	Drain       = "Drain"
	SetDown     = "Down"
)

// Fact is one thing that is true of an object.
type Fact struct {
	// Time is when it became true, or zero if the source does not say.
	Time  time.Time `json:"time"`
	Topic Topic     `json:"topic"`
	// Part is the container's name or the condition's type.
	Part     string `json:"part,omitempty"`
	State    string `json:"state,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Message  string `json:"message,omitempty"`
	ExitCode int    `json:"exitCode,omitempty"`

	// Implied marks a fact that is news only when it comes alone, such as Pending beside Created.
	Implied bool `json:"-"`
	// Identity, if set, replaces Time and Reason in telling this fact from others.
	Identity string `json:"-"`
}

// Fingerprint is the same for two sightings of one fact. It leaves out the
// message, which sources reword without anything having happened.
func (f Fact) Fingerprint() string {
	identity := f.Identity
	if identity == "" {
		identity = fmt.Sprint(f.Time.Unix(), " ", f.Reason)
	}
	// Histories hold warnings from before these had a Part, which must not be news again.
	if f.Topic == TopicWarning {
		f.Part = ""
	}
	return strings.Join([]string{string(f.Topic), f.Part, f.State, identity}, "\x00")
}

func (c Condition) fact() Fact {
	return Fact{Time: c.Since, Topic: TopicCondition, Part: c.Type, State: string(c.Status), Reason: c.Reason, Message: c.Message}
}

// Facts implements Object.
func (p *Pod) Facts() []Fact {
	facts := []Fact{{Time: p.Created, Topic: TopicLife, State: Created}}
	for _, condition := range p.Conditions {
		fact := condition.fact()
		// Readiness follows the containers, unless a probe or the node's loss changes it.
		fact.Implied = condition.Type == string(corev1.PodReady)
		if condition.Type == string(corev1.PodScheduled) && condition.Status == corev1.ConditionTrue {
			fact.Message = "on " + p.Node
		}
		facts = append(facts, fact)
	}
	if !p.Terminating.IsZero() {
		// The time moves when a second request shortens the grace period.
		facts = append(facts, Fact{Time: p.Terminating, Topic: TopicLife, State: Terminating, Identity: "once"})
	}
	for _, container := range p.Containers {
		facts = append(facts, container.facts()...)
	}
	return append(facts, Fact{
		Time: p.Finished(), Topic: TopicPhase, State: string(p.Phase), Reason: p.Reason, Message: p.Message,
		Implied: p.Phase == corev1.PodPending || p.Phase == corev1.PodRunning, Identity: "because " + p.Reason,
	})
}

// Finished is when the last container of a pod that is over ended, or zero if that is not known.
func (p *Pod) Finished() (last time.Time) {
	if p.Phase != corev1.PodSucceeded && p.Phase != corev1.PodFailed {
		return last
	}
	for _, container := range p.Containers {
		if container.Exit == nil || container.Exit.Finished.IsZero() {
			return time.Time{}
		}
		if container.Exit.Finished.After(last) {
			last = container.Exit.Finished
		}
	}
	return last
}

// facts gives a run the same facts as it moves from Running to Exit to LastExit.
func (c Container) facts() (facts []Fact) {
	for _, exit := range []*Exit{c.LastExit, c.Exit} {
		if exit == nil {
			continue
		}
		if !exit.Started.IsZero() {
			facts = append(facts, Fact{Time: exit.Started, Topic: TopicContainer, Part: c.Name, State: Started})
		}
		facts = append(facts, Fact{
			Time: exit.Finished, Topic: TopicContainer, Part: c.Name, State: Exited,
			Reason: exit.Reason, Message: exit.Message, ExitCode: int(exit.Code),
		})
	}
	if !c.Running.IsZero() {
		facts = append(facts, Fact{Time: c.Running, Topic: TopicContainer, Part: c.Name, State: Started})
	}
	if c.WaitingReason != "" {
		facts = append(facts, Fact{Topic: TopicContainer, Part: c.Name, State: Waiting, Reason: c.WaitingReason, Message: c.WaitingMessage})
	}
	return facts
}

// Facts implements Object.
func (n *Node) Facts() []Fact {
	facts := []Fact{{Time: n.Created, Topic: TopicLife, State: Created}}
	for _, condition := range n.Conditions {
		facts = append(facts, condition.fact())
	}
	if n.Cordoned {
		return append(facts, Fact{Topic: TopicScheduling, State: Cordoned})
	}
	return append(facts, Fact{Topic: TopicScheduling, State: Schedulable, Implied: true})
}

// Facts implements Object.
func (v *Volume) Facts() []Fact { return []Fact{{Topic: TopicPhase, State: string(v.Phase)}} }

// Facts implements Object. They belong to the object that the event is about.
func (e *Event) Facts() []Fact {
	return []Fact{{Time: e.Last, Topic: TopicWarning, Part: e.Container, Reason: e.Reason, Message: e.Message}}
}

const startedOn = "on "

// Nodes lists where a job started. Release 0.1.0 kept only the first eight.
func (f Fact) Nodes() []string {
	list, isStart := strings.CutPrefix(f.Message, startedOn)
	if !isStart || list == "" || f.Topic != TopicLife {
		return nil
	}
	list, _, _ = strings.Cut(list, " and ")
	return strings.Split(list, ", ")
}

// Facts implements Object.
func (j *Job) Facts() []Fact {
	facts := []Fact{{Time: j.Submitted, Topic: TopicLife, State: Submitted, Message: "by " + j.User + " to " + j.Partition}}
	if !j.Started.IsZero() {
		facts = append(facts, Fact{Time: j.Started, Topic: TopicLife, State: Started, Message: startedOn + strings.Join(j.Nodes, ", ")})
	}
	current := Fact{Time: j.Ended, Topic: TopicSlurm, State: string(j.State), Reason: j.Reason, Implied: j.State == slurm.Running}
	if !j.Ended.IsZero() || j.State.Ended() {
		// squeue and sacct give one end different reasons, and times that may be a second apart.
		current.Identity = fmt.Sprint("submitted ", j.Submitted.Unix())
		current.ExitCode = j.ExitCode
		if j.Signal != 0 {
			current.Message = fmt.Sprint("signal ", j.Signal)
		}
	}
	return append(facts, current)
}

// Facts implements Object.
func (n *SlurmNode) Facts() (facts []Fact) {
	if n.Reason != "" && (n.State == slurm.Down || n.State == slurm.Draining || n.State == slurm.Drained) {
		fact := Fact{Time: n.ReasonTime, Topic: TopicSlurmReason, State: Drain, Reason: n.Reason}
		if n.State == slurm.Down {
			fact.State = SetDown
		}
		if n.ReasonUser != "" {
			fact.Message = "by " + n.ReasonUser
		}
		facts = append(facts, fact)
	}
	return append(facts, Fact{Topic: TopicSlurm, State: string(n.State), Reason: n.Reason, Identity: "state"})
}
