package why

import (
	"slices"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// rule is one kind of cause. Its functions list what touched a pod, or a run of a job.
// Where one is nil, this kind of cause cannot end that kind of thing.
type rule struct {
	origin origin
	pod    func(*podCase) []finding
	run    func(*runCase) []finding
}

type origin bool

const (
	// own is what a thing says of itself.
	own origin = false
	// outside counts only if it came before the thing's end, and had not passed by then.
	outside origin = true
)

// rules are tried in order, and the first that finds anything names the cause. Drains, cordons,
// pressure and a GPU's health have no rule, since they end nothing by themselves: they are context.
func rules() []rule {
	return []rule{
		// Its own account of its end. A job's pods are a part of it.
		{own, (*podCase).ownEnd, (*runCase).ownEnd},
		{outside, nil, (*runCase).podFailures},
		{own, nil, (*runCase).scriptExit},
		// What it ran on, from the root upwards.
		{outside, nil, (*runCase).slurmdEnds},
		{outside, (*podCase).nodeOutages, (*runCase).nodeOutages},
		{outside, nil, (*runCase).nodesSetDown},
		{outside, (*podCase).nodeDeletion, (*runCase).nodeDeletions},
		// What Kubernetes did to it.
		{outside, (*podCase).disruption, nil},
		// What it says of itself while it is not over, or where its end told nothing.
		{own, (*podCase).containerTrouble, nil},
		{own, (*podCase).obstacle, nil},
		// That it was told to stop, though the history does not show by whom.
		{own, (*podCase).deletion, (*runCase).stop},
	}
}

const (
	// lead is how long before an effect its cause is looked for.
	lead = 10 * time.Minute
	// lag is how long Kubernetes takes by default to notice that a node is gone.
	lag = time.Minute
	// skew is how far apart two reports of one moment may be stamped.
	skew = 10 * time.Second
)

// finding is a candidate cause.
type finding struct {
	cause Cause
	level words.Level
	// clause can follow "because". Without one, predicate follows the subject's name and says all.
	clause, predicate string
	next              string
	blame             state.Ref
	node              string
	// time is when it struck or began, and late how much earlier that may really have been.
	time time.Time
	late time.Duration
	// lasts marks a state of affairs, not a blow. until is when that passed, or zero.
	lasts bool
	until time.Time
	// recovered is when the container that it struck ran again, or zero.
	recovered time.Time
	// pod is the pod that it struck, if any.
	pod *state.Pod
}

// couldEnd reports whether it fits in time with a life, which goes on if Until is zero.
func (f finding) couldEnd(life history.Span) bool {
	switch {
	case !life.Until.IsZero() && f.time.Add(-f.late).After(life.Until):
		return false
	case !f.lasts:
		return !f.time.Before(life.Since)
	}
	return f.until.IsZero() || !life.Until.IsZero() && !f.until.Before(life.Until)
}

// decide applies the rules. Of several findings of one rule, the first to strike counts, since the others follow from it.
func decide(life func() history.Span, apply func(rule) []finding) (finding, bool) {
	for _, rule := range rules() {
		found := apply(rule)
		if rule.origin == outside && len(found) > 0 {
			span := life()
			found = slices.DeleteFunc(slices.Clone(found), func(f finding) bool { return !f.couldEnd(span) })
		}
		if len(found) > 0 {
			return slices.MinFunc(found, firstToStrike), true
		}
	}
	return finding{cause: Unknown}, false
}

func firstToStrike(a, b finding) int {
	// In about the same second, a plain error or a deletion is more likely the echo.
	vagueness := func(f finding) int { return slices.Index([]Cause{ContainerFailed, Deleted}, f.cause) }
	if a.time.Sub(b.time).Abs() <= time.Second && vagueness(a) != vagueness(b) {
		return vagueness(a) - vagueness(b)
	}
	return a.time.Compare(b.time)
}

func (c *podCase) diagnose() (finding, bool) {
	found, explained := decide(c.life, func(r rule) []finding {
		if r.pod == nil {
			return nil
		}
		return r.pod(c)
	})
	return c.place(found), explained
}

func (c *runCase) diagnose() (finding, bool) {
	return decide(c.life, func(r rule) []finding {
		if r.run == nil {
			return nil
		}
		return r.run(c)
	})
}
