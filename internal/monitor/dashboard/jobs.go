package dashboard

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
)

// maxPods is the most pods that are listed with one job.
const maxPods = 4

type jobRow struct {
	*slurm.Job
	Status   badge
	NodeList string
	Pods     []podChip
	MorePods int
	// Why is the likely cause, where something went wrong.
	Why string
	// Ask is the id under which why knows the job.
	Ask string
	// last is when the job was last in motion.
	last time.Time
}

type podChip struct {
	*state.Pod
	Status badge
	Gone   bool
}

func jobSection(view *history.View, jobs []history.Record[*state.Job], pods []history.Record[*state.Pod]) section[jobRow] {
	rows := jobRows(jobs, pods)
	slices.SortFunc(rows, func(a, b jobRow) int {
		return cmp.Or(byUrgency(a.Status.Tone, b.Status.Tone), b.last.Compare(a.last), cmp.Compare(b.ID, a.ID))
	})
	shown := cut(rows)
	for index := range shown.Rows {
		row := &shown.Rows[index]
		slices.SortFunc(row.Pods, func(a, b podChip) int {
			return cmp.Or(byUrgency(a.Status.Tone, b.Status.Tone), cmp.Compare(a.Name, b.Name))
		})
		row.MorePods, row.Pods = max(0, len(row.Pods)-maxPods), row.Pods[:min(len(row.Pods), maxPods)]
		row.NodeList, row.Ask = state.List(row.Nodes), row.RawID
		// An array's last task has the array's own number, which would ask about all tasks.
		if _, err := slurm.ParseID(row.ID); err == nil {
			row.Ask = row.ID
		}
		if answer, err := why.Explain(view, state.KindJob, row.Ask); err == nil && answer.Cause != why.None {
			row.Why = answer.Summary
		}
	}
	return shown
}

func jobRows(jobs []history.Record[*state.Job], pods []history.Record[*state.Pod]) []jobRow {
	rows := make([]jobRow, len(jobs))
	known := make([]*slurm.Job, len(jobs))
	indexOf := map[string]int{}
	for index, record := range jobs {
		job := record.Object.Job
		rows[index] = jobRow{Job: job, Status: badge{string(job.State), jobTone(job.State)}, last: cmp.Or(job.Ended, job.Started, job.Submitted)}
		if record.Gone && !job.State.Ended() {
			rows[index].Status = badge{"VANISHED", warning}
		}
		known[index], indexOf[job.RawID] = job, index
	}
	lookup := state.NewSlurm(known, nil)
	for _, record := range pods {
		pod, id := record.Object, record.Object.JobID
		if id == "" {
			continue
		}
		if job := lookup.Job(id); job != nil {
			id = job.RawID
		}
		if _, listed := indexOf[id]; !listed {
			indexOf[id] = len(rows)
			rows = append(rows, jobRow{Job: &slurm.Job{RawID: id, ID: id}, Status: badge{"not listed", quiet}, last: pod.Created})
		}
		row := &rows[indexOf[id]]
		row.Pods = append(row.Pods, podChip{pod, podBadge(pod), record.Gone})
	}
	return rows
}

func jobTone(jobState slurm.JobState) tone {
	switch {
	case jobState == slurm.Completed:
		return good
	case jobState == slurm.Cancelled:
		return drained
	case jobState.Ended():
		return bad
	case jobState == slurm.Pending:
		return quiet
	}
	return busy
}

func podBadge(pod *state.Pod) badge {
	if pod.Reason != "" {
		return badge{pod.Reason, bad}
	}
	for _, container := range pod.Containers {
		if exit := container.Exit; exit != nil && exit.Code != 0 && (pod.Terminating.IsZero() || exit.Finished.Before(pod.Terminating) || exit.Reason == string(why.OOMKilled)) {
			return badge{cmp.Or(exit.Reason, "Error"), bad}
		}
		if container.WaitingReason != "" && container.LastExit != nil {
			return badge{container.WaitingReason, warning}
		}
	}
	switch {
	case pod.Phase == corev1.PodSucceeded:
		return badge{string(pod.Phase), good}
	case !pod.Terminating.IsZero():
		return badge{"Stopped", quiet}
	case pod.Phase == corev1.PodRunning && slices.ContainsFunc(pod.Conditions, func(c state.Condition) bool { return c.Type == string(corev1.PodReady) && c.Trouble() }):
		return badge{"NotReady", warning}
	case pod.Phase == corev1.PodRunning:
		return badge{string(pod.Phase), busy}
	case pod.Phase == corev1.PodFailed:
		return badge{string(pod.Phase), bad}
	}
	return badge{string(pod.Phase), quiet}
}
