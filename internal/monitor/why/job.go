package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

type jobRecord = history.Record[*state.Job]

func (in *inquiry) job(text string) (*Answer, error) {
	id, err := slurm.ParseID(text)
	if err != nil {
		return nil, err
	}
	members := in.findJobs(id)
	if len(members) == 0 {
		return in.jobOfPodsOnly(id)
	}
	record := slices.MinFunc(members, func(a, b jobRecord) int {
		return cmp.Or(cmp.Compare(interest(b), interest(a)), a.Object.Ended.Compare(b.Object.Ended), cmp.Compare(a.Object.ID, b.Object.ID))
	})
	if len(members) > 1 {
		in.notes = append(in.notes, fmt.Sprintf("Job %s has several parts: %s. This answer is about %s.", id, countStates(members), record.Object.ID))
	}
	job := record.Object
	pods := in.podsOf(job.RawID, job.ID, id)
	if strings.Contains(job.ID, "+") {
		// Pods of a heterogeneous job often carry only its leader's id.
		pods = in.podsOf(job.RawID, job.ID, slurm.ParentID(job.ID))
	}
	found, summary := in.judge(record, pods)
	in.show(job.Ref())
	in.showAround(found, pods, job.Job)
	return found.answer(job.Ref(), summary), nil
}

// findJobs returns the job of that id, or all parts of an array or a heterogeneous job.
func (in *inquiry) findJobs(id string) []jobRecord {
	if family := history.Linked[*state.Job](in.view, id); len(family) > 0 {
		return family
	}
	return in.findJob(id)
}

// findJob returns the one record that an id names, if there is one.
func (in *inquiry) findJob(id string) []jobRecord {
	if named := history.Named[*state.Job](in.view, id); len(named) > 0 {
		return named[:1]
	}
	return slices.DeleteFunc(history.Keyed[*state.Job](in.view, slurm.ParentID(id)), func(r jobRecord) bool { return !r.Object.Is(id) })
}

// interest ranks the parts of a job by how much they need explaining.
func interest(record jobRecord) int {
	switch job := record.Object; {
	case job.State == slurm.Completed:
		return 0
	case !job.State.Ended():
		return 1
	case job.State == slurm.Cancelled:
		return 2
	}
	return 3
}

func countStates(members []jobRecord) string {
	counts := map[slurm.JobState]int{}
	for _, member := range members {
		counts[member.Object.State]++
	}
	var parts []string
	for jobState, count := range counts {
		parts = append(parts, fmt.Sprint(count, " ", jobState))
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

func (in *inquiry) podsOf(ids ...string) (pods []podRecord) {
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		pods = append(pods, history.Linked[*state.Pod](in.view, id)...)
	}
	return pods
}

// jobOfPodsOnly answers where Slurm could not be asked.
func (in *inquiry) jobOfPodsOnly(id string) (*Answer, error) {
	pods := in.podsOf(id)
	if len(pods) == 0 {
		return nil, in.unheardOf(state.KindJob, id)
	}
	job := &state.Job{Job: &slurm.Job{RawID: id, ID: id}}
	found, explained := in.blamePods(job.Job, pods)
	summary := fmt.Sprintf("%s has no record from Slurm, but %s", job.Ref(), found.clause)
	if !explained {
		found, summary = finding{cause: Unknown}, fmt.Sprintf("%s has no record from Slurm, and its pods show no failure", job.Ref())
	}
	in.showAround(found, pods, job.Job)
	return found.answer(job.Ref(), summary), nil
}

// showAround adds the first few of a job's pods and nodes to the timeline, and those at fault.
func (in *inquiry) showAround(found finding, records []podRecord, job *slurm.Job) {
	var pods []*state.Pod
	if found.pod != nil {
		pods = append(pods, found.pod)
	}
	for _, record := range records[:min(len(records), maxShown)] {
		pods = append(pods, record.Object)
	}
	start := cmp.Or(job.Started, job.Submitted)
	machines := []machine{in.kubeMachine(found.node), in.slurmMachine(found.node)}
	for _, pod := range pods {
		in.show(pod.Ref())
		start, machines = cmp.Or(start, pod.Created), append(machines, in.kubeMachine(pod.Node))
	}
	for _, node := range job.Nodes[:min(len(job.Nodes), maxShown)] {
		machines = append(machines, in.slurmMachine(node))
	}
	for _, m := range machines {
		in.showTrouble(m, start, job.Ended)
	}
	if len(records) > maxShown || len(job.Nodes) > maxShown {
		in.notes = append(in.notes, fmt.Sprintf("All %d pods and %d nodes were examined, but the timeline shows only some.", len(records), len(job.Nodes)))
	}
}
