package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

type podRecord = history.Record[*state.Pod]

func (in *inquiry) pod(id string) (*Answer, error) {
	record, err := in.findPod(id)
	if err != nil {
		return nil, err
	}
	pod := record.Object
	c := in.podCase(record, "it", time.Time{})
	in.show(pod.Ref())
	in.showTrouble(in.kubeMachine(pod.Node), pod.Created, c.ended())
	for _, job := range in.findJob(pod.JobID) {
		in.show(job.Object.Ref())
	}
	subject := pod.Ref()
	found, explained := c.diagnose()
	switch {
	case explained && found.cause == Deleted:
		return found.answer(subject, subject.String()+strings.TrimPrefix(found.clause, "it")+", and the history does not show by whom or why"), nil
	case explained:
		return found.answer(subject, fmt.Sprintf("%s %s because %s", subject, c.outcome(found), found.clause)), nil
	case pod.Phase == corev1.PodSucceeded:
		return finding{cause: None, node: pod.Node}.answer(subject, subject.String()+" completed"), nil
	case record.Gone:
		return finding{cause: Unknown}.answer(subject, subject.String()+" left the monitor's sight, and the history does not show what became of it"), nil
	case pod.Phase == corev1.PodRunning:
		return finding{cause: None, node: pod.Node}.answer(subject, subject.String()+" is running on "+pod.Node), nil
	}
	return finding{cause: Unknown, node: pod.Node}.answer(subject, fmt.Sprintf("%s %s, and the history does not show why", subject, c.outcome(found))), nil
}

// findPod picks the latest pod of a name, but does not choose between namespaces.
func (in *inquiry) findPod(id string) (podRecord, error) {
	namespace, name, qualified := strings.Cut(id, "/")
	if !qualified {
		namespace, name = "", id
	}
	records := append(history.Keyed[*state.Pod](in.view, id), history.Named[*state.Pod](in.view, name)...)
	records = slices.DeleteFunc(records, func(r podRecord) bool { return qualified && r.Object.Namespace != namespace })
	if len(records) == 0 {
		return podRecord{}, in.unheardOf(state.KindPod, id)
	}
	var names, uids []string
	for _, record := range records {
		names, uids = append(names, record.Object.Namespace+"/"+record.Object.Name), append(uids, record.Object.UID)
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > 1 {
		return podRecord{}, fmt.Errorf("several namespaces have had a pod %q: ask for one of %s", name, state.List(names))
	}
	if len(uids) > 1 {
		in.notes = append(in.notes, "This is the latest pod of that name. Ask for an earlier one by its UID: "+state.List(uids[1:])+".")
	}
	return records[0], nil
}
