package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

func (r *report) explainJob(text string) error {
	record, err := r.findJob(text)
	if err != nil {
		return err
	}
	pods := r.PodsOf(record)
	judged := r.judge(record, pods)
	r.answer.Verdict = judged.Verdict
	r.show(record.Object.Ref())
	r.timeline = slices.DeleteFunc(r.timeline, func(change history.Change) bool {
		return change.Time.Before(judged.runs[0].Submitted) && record.Object.Requeues == 0
	})
	if len(judged.runs) > 1 {
		for _, run := range judged.runs {
			r.answer.Runs = append(r.answer.Runs, run.describe())
		}
	}
	if unseen := record.Object.Requeues + 1 - len(judged.runs); unseen > 0 {
		r.note(fmt.Sprintf("Slurm counts %d requeues, of which the history lacks %d.", record.Object.Requeues, unseen))
	}
	for _, run := range judged.runs[max(0, len(judged.runs)-maxShown):] {
		r.showRun(run)
	}
	return nil
}

// findJob finds the one record that an answer is about. Where Slurm could not be asked, that is made up from the id.
func (r *report) findJob(text string) (jobRecord, error) {
	// These are an earlier job's key and an array's waiting tasks, as answers name them.
	if strings.ContainsAny(text, "@[") {
		if record := first(append(history.Keyed[*state.Job](r.view, text), history.Named[*state.Job](r.view, text)...)); record.Object != nil {
			return record, nil
		}
		return jobRecord{}, r.unheardOf(state.KindJob, text)
	}
	id, err := slurm.ParseID(text)
	if err != nil {
		return jobRecord{}, err
	}
	namesakes := r.jobsCalled(id)
	record := first(namesakes)
	if id == slurm.ParentID(id) && (record.Object == nil || record.Object.ID != id && slurm.ParentID(record.Object.ID) == id) {
		record = cmp.Or(r.mostTelling(id, record), record)
	}
	if record.Object == nil {
		if len(history.Linked[*state.Pod](r.view, id)) == 0 {
			return jobRecord{}, r.unheardOf(state.KindJob, id)
		}
		return jobRecord{Object: &state.Job{Job: &slurm.Job{RawID: id, ID: id}}}, nil
	}
	var earlier []string
	for _, other := range namesakes[min(1, len(namesakes)):] {
		earlier = append(earlier, other.Object.Ref().Key)
	}
	if len(earlier) > 0 {
		r.note("This is the latest job of that id. Ask for an earlier one as " + state.List(earlier) + ".")
	}
	return record, nil
}

// jobsCalled lists the jobs that have had an id, the latest first.
func (in *Inquiry) jobsCalled(id string) []jobRecord {
	records := slices.DeleteFunc(history.Keyed[*state.Job](in.view, slurm.ParentID(id)), func(r jobRecord) bool { return !r.Object.Is(id) })
	for _, named := range history.Named[*state.Job](in.view, id) {
		if len(records) == 0 || named.Object.Ref() != records[0].Object.Ref() {
			records = append(records, named)
		}
	}
	slices.SortStableFunc(records, func(a, b jobRecord) int { return b.Object.Submitted.Compare(a.Object.Submitted) })
	return records
}

// mostTelling picks the part of an array or a heterogeneous job that most needs explaining.
func (r *report) mostTelling(id string, head jobRecord) jobRecord {
	parts := history.Selection{Links: []string{id}}
	if head.Object != nil {
		// An earlier array may have had the same id.
		parts.Since = r.firstSubmitted(head.Object)
	}
	tally := history.Count[*state.Job](r.view, parts)
	states := slices.Sorted(maps.Keys(tally))
	if len(states) == 0 {
		return jobRecord{}
	}
	top := interest(slices.MaxFunc(states, func(a, b string) int { return interest(a) - interest(b) }))
	var counts []string
	for _, name := range states {
		if counts = append(counts, fmt.Sprint(tally[name], " ", name)); interest(name) == top {
			parts.Statuses = append(parts.Statuses, name)
		}
	}
	parts.Limit = 1
	record := first(history.Find[*state.Job](r.view, parts))
	if tally.Total() > 1 && record.Object != nil {
		r.note(fmt.Sprintf("Job %s has several parts: %s. This answer is about %s.", id, strings.Join(counts, ", "), record.Object.ID))
	}
	return record
}

func interest(name string) int {
	switch jobState := slurm.JobState(name); {
	case jobState == slurm.Completed:
		return 0
	case jobState.Waits():
		return 1
	case !jobState.Ended():
		return 2
	case jobState == slurm.Cancelled:
		return 3
	}
	return 4
}

func (in *Inquiry) firstSubmitted(job *state.Job) time.Time {
	return in.runsOf(job)[0].Submitted
}

// PodsOf lists the pods that were tagged with a job, without those of other jobs that had its id.
func (in *Inquiry) PodsOf(record history.Record[*state.Job]) (pods []history.Record[*state.Pod]) {
	job := record.Object
	ids := []string{job.RawID, job.ID}
	if strings.Contains(job.ID, "+") {
		// Pods of a heterogeneous job often carry only its leader's id.
		ids = append(ids, slurm.ParentID(job.ID))
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		pods = append(pods, history.Linked[*state.Pod](in.view, id)...)
	}
	if len(pods) == 0 {
		return nil
	}
	submitted := in.firstSubmitted(job)
	return slices.DeleteFunc(pods, func(pod podRecord) bool { return !overlaps(record, submitted, pod) })
}

// JobOf finds the job that a pod is tagged with.
func (in *Inquiry) JobOf(pod history.Record[*state.Pod]) (history.Record[*state.Job], bool) {
	if pod.Object.JobID != "" {
		for _, job := range in.jobsCalled(pod.Object.JobID) {
			if overlaps(job, job.Object.Submitted, pod) || overlaps(job, in.firstSubmitted(job.Object), pod) {
				return job, true
			}
		}
	}
	return jobRecord{}, false
}

func overlaps(job jobRecord, submitted time.Time, pod podRecord) bool {
	end := pod.Object.Finished()
	if pod.Gone {
		end = earliest(end, pod.Updated)
	}
	return (end.IsZero() || !end.Before(submitted)) && (!job.Object.Superseded || !pod.Object.Created.After(cmp.Or(job.Object.Ended, job.Updated)))
}
