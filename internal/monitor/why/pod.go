package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

func (r *report) explainPod(id string) error {
	record, err := findNamespaced[*state.Pod](r, id)
	if err != nil {
		return err
	}
	c := r.podCase(record, "it")
	verdict, found := c.verdict()
	r.answer.Verdict = verdict
	r.show(c.Ref())
	for _, container := range c.Containers {
		if exit, ended := c.lastExit(container); ended && c.isLongPast(container) {
			r.note("It was last restarted at " + clock(container.Running) + ", after " + c.failure(exit).clause + ".")
		}
	}
	if job, tagged := r.JobOf(record); tagged {
		r.show(job.Object.Ref())
	}
	if found.blame.Kind == state.KindVolume {
		r.show(found.blame)
	}
	m := r.KubeMachine(c.Node)
	if c.JobID == "" && c.SlurmNode == "" {
		m = Machine{Ref: m.Ref, Kube: m.Kube}
	}
	r.showAround(m, c.life(), found)
	return nil
}

// Pod gives the verdict on a pod.
func (in *Inquiry) Pod(record history.Record[*state.Pod]) Verdict {
	verdict, _ := in.podCase(record, "it").verdict()
	return verdict
}

func (c *podCase) verdict() (Verdict, finding) {
	found, explained := c.diagnose()
	var predicate string
	switch meaning := words.Pod(c.Pod); {
	case found.cause == Deleted:
		predicate = "was deleted before it finished" + c.afterItsJob(found)
	case explained:
		predicate = cmp.Or(found.predicate, c.outcome(found)+" because "+found.clause)
	case c.record.Gone && !c.isOver():
		found.level, predicate = words.Notice, "left the monitor's sight, and the history does not show what became of it"
	case c.Phase == corev1.PodRunning:
		found.cause, found.blame, found.level, found.next = None, state.Ref{}, meaning.Level, nextFor(meaning, c.Ref())
		if predicate = "is running on " + c.Node; meaning.Level.Trouble() {
			predicate += ", but is not ready"
		}
	case c.Phase == corev1.PodPending && slices.ContainsFunc(c.Containers, func(container state.Container) bool { return !container.Running.IsZero() }):
		found.cause, found.blame, found.level, predicate = None, state.Ref{}, words.Notice, "waits for its init containers on "+c.Node
	default:
		found.level, found.next, predicate = meaning.Level, nextFor(meaning, c.Ref()), c.outcome(found)+", and the history does not show why"
	}
	if c.record.Gone || c.isOver() && c.Terminating.IsZero() {
		return c.in.verdict(c.Ref(), found, predicate), found
	}
	return c.in.verdict(c.Ref(), found, predicate+c.lingers(&found), state.KindPod), found
}

func (c *podCase) outcome(found finding) string {
	switch {
	case c.Phase == corev1.PodFailed && c.Terminating.IsZero(), c.Phase == corev1.PodFailed && (found.cause == OOMKilled || found.cause == ContainerFailed):
		return "failed"
	case found.cause == CannotStart || found.cause == Unschedulable:
		if c.record.Gone || !c.Terminating.IsZero() {
			return "never ran"
		}
	case c.record.Gone || !c.Terminating.IsZero() || c.isOver():
		return "ended"
	case found.blame.Kind == state.KindNode && found.lasts && c.Node != "":
		return "is out of reach"
	case c.Phase != corev1.PodRunning:
	case found.lasts:
		return "is not ready"
	case slices.ContainsFunc(c.Containers, func(container state.Container) bool { return container.Restarts > 1 }) && found.level == words.Bad:
		return "keeps restarting"
	default:
		return "had a failure"
	}
	return "is not running"
}

// afterItsJob says what is known of a deletion. Slurm's schedulers for pods delete those of a job that is over.
func (c *podCase) afterItsJob(deletion finding) string {
	if job, tagged := c.in.JobOf(c.record); tagged && job.Object.State.Ended() && job.Object.Ended.Before(deletion.time) {
		return fmt.Sprintf(", %s after its job %s %s", state.Duration(deletion.time.Sub(job.Object.Ended)), job.Object.ID, words.JobState(job.Object.State).Text)
	}
	return ", and the history does not show by whom or why"
}

// lingers explains a pod that is still there after its deletion.
func (c *podCase) lingers(found *finding) string {
	if c.Terminating.IsZero() {
		return ""
	}
	if outage := first(c.in.outagesDuring(c.Node, history.Span{})); outage.cause == NodeLost && found.cause != NodeLost && !c.isOver() {
		found.level, found.next = words.Warning, outage.next
		return ". It stays because " + outage.clause
	}
	if len(c.Finalizers) > 0 && c.isOver() {
		found.level, found.next = max(found.level, words.Warning), "Check the controller that should remove the finalizer."
		return ". It stays because of the " + state.Named("finalizer", c.Finalizers)
	}
	return ""
}

// findNamespaced picks the latest pod or claim of a name, but does not choose between namespaces.
func findNamespaced[T state.Object](r *report, id string) (found history.Record[T], err error) {
	kind := found.Object.Kind()
	namespace, name, qualified := strings.Cut(id, "/")
	if !qualified {
		namespace, name = "", id
	}
	records := append(history.Keyed[T](r.view, id), history.Named[T](r.view, name)...)
	records = slices.DeleteFunc(records, func(record history.Record[T]) bool { return qualified && record.Object.Ref().Namespace != namespace })
	if len(records) == 0 {
		return found, r.unheardOf(kind, id)
	}
	var names, uids []string
	for _, record := range records {
		ref := record.Object.Ref()
		names, uids = append(names, ref.Namespace+"/"+ref.Name), append(uids, ref.Key)
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > 1 {
		return found, fmt.Errorf("several namespaces have had a %s %q: ask for one of %s", kind, name, state.List(names))
	}
	if len(uids) > 1 {
		r.note(fmt.Sprintf("This is the latest %s of that name. Ask for an earlier one by its UID: %s.", kind, state.List(uids[1:])))
	}
	return records[0], nil
}
