package dashboard

import (
	"cmp"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

func (a *artist) jobSheet() sheet[*state.Job] {
	return sheet[*state.Job]{
		title: "Jobs", empty: "Slurm has reported no jobs. A pod that carries a job's id leads to that job from the list of pods.", ownerTitle: "User", statusTitle: "State in Slurm",
		columns: []column{
			{Title: "Job", sort: "name"}, {Title: "State", sort: "state"}, {Title: "User", sort: "owner"},
			{Title: "Nodes"}, {Title: "Pods"}, {Title: "Changed", sort: "time"}, {Title: "Why", Wide: true},
		},
		cells: func(record jobRecord) []cell {
			job, verdict := record.Object, a.inquiry.Job(record)
			return []cell{
				{Links: []link{linkTo(job.Ref())}, Aside: clipped(job.Name)}, {Badges: a.jobBadges(record, verdict)},
				{Links: []link{ownerLink(jobList, job.User)}, Aside: clipped(job.Partition)}, nodesCell(job.Ref(), job.Nodes), refsCell(job.Ref(), podList, refsOf(a.inquiry.PodsOf(record))),
				{Time: cmp.Or(job.Ended, job.Started, job.Submitted)}, reason(verdict),
			}
		},
	}
}

func (a *artist) podSheet() sheet[*state.Pod] {
	return sheet[*state.Pod]{
		title: "Pods", empty: "There are no pods.", ownerTitle: "Namespace", statusTitle: "Phase",
		columns: []column{
			{Title: "Pod", sort: "name"}, {Title: "State", sort: "state"}, {Title: "Namespace", sort: "owner"},
			{Title: "Node"}, {Title: "Job"}, {Title: "Changed", sort: "time"}, {Title: "Why", Wide: true},
		},
		cells: func(record podRecord) []cell {
			pod, verdict := record.Object, a.inquiry.Pod(record)
			return []cell{
				{Links: []link{{Text: pod.Name, Href: linkTo(pod.Ref()).Href}}}, {Badges: a.podBadges(record, verdict)}, {Links: []link{ownerLink(podList, pod.Namespace)}},
				nodeCell(pod.Node), a.jobCell(record), {Time: record.Updated}, reason(verdict),
			}
		},
	}
}

func (a *artist) volumeSheet() sheet[*state.Volume] {
	return sheet[*state.Volume]{
		title: "Volumes", empty: "There are no PersistentVolumeClaims.", ownerTitle: "Namespace", statusTitle: "Phase",
		columns: []column{
			{Title: "Claim", sort: "name"}, {Title: "State", sort: "state"}, {Title: "Namespace", sort: "owner"},
			{Title: "Node"}, {Title: "Used by"}, {Title: "Changed", sort: "time"}, {Title: "Why", Wide: true},
		},
		cells: func(record volumeRecord) []cell {
			volume, verdict := record.Object, a.inquiry.Volume(record)
			var users cell
			if !record.Gone {
				chosen := history.Selection{Tie: history.PodsWith(volume.Namespace, volume.Name), During: history.Still(), Limit: cellLinks}
				all := address{list: podList, subject: subjectOf(volume.Ref()), show: string(history.OnlyPresent)}
				users.Links = someOf(refsOf(history.Find[*state.Pod](a.view, chosen)), history.Count[*state.Pod](a.view, chosen).Total(), all)
			}
			return []cell{
				{Links: []link{{Text: volume.Name, Href: linkTo(volume.Ref()).Href}}, Aside: volume.Size + " " + volume.Class}, {Badges: a.volumeBadges(record, verdict)},
				{Links: []link{ownerLink(volumeList, volume.Namespace)}}, nodeCell(volume.Node), users, {Time: record.Updated}, reason(verdict),
			}
		},
	}
}

func refsOf[T state.Object](records []history.Record[T]) (refs []state.Ref) {
	for _, record := range records {
		refs = append(refs, record.Object.Ref())
	}
	return refs
}

// refsCell links to some of what an object has, and to the list of it all.
func refsCell(of state.Ref, list listName, refs []state.Ref) cell {
	return cell{Links: someOf(refs, len(refs), address{list: list, subject: subjectOf(of)})}
}

func nodesCell(job state.Ref, slurmNodes []string) cell {
	var refs []state.Ref
	for _, name := range slurmNodes[:min(len(slurmNodes), cellLinks)] {
		refs = append(refs, slurmNodeRef(name))
	}
	return cell{Links: someOf(refs, len(slurmNodes), address{list: nodeList, subject: subjectOf(job)})}
}

func nodeCell(name string) cell {
	if name == "" {
		return cell{}
	}
	return cell{Links: []link{linkTo(nodeRef(name))}}
}

func (a *artist) jobCell(pod podRecord) cell {
	if job, tagged := a.inquiry.JobOf(pod); tagged {
		return cell{Links: []link{linkTo(job.Object.Ref())}}
	} else if id := pod.Object.JobID; id != "" {
		return cell{Links: []link{linkTo(state.Ref{Kind: state.KindJob, Key: id, Name: id})}}
	}
	return cell{}
}

func ownerLink(list listName, owner string) link {
	return link{Text: clipped(owner), Href: address{list: list, owner: owner}.String()}
}
