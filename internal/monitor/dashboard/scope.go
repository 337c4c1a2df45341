package dashboard

import (
	"slices"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
)

type (
	jobRecord    = history.Record[*state.Job]
	podRecord    = history.Record[*state.Pod]
	volumeRecord = history.Record[*state.Volume]
)

// scope is what belongs to a subject or a problem. The zero value is the whole cluster.
type scope struct {
	jobs, pods, volumes history.Selection
	// nodes is nil only for the whole cluster.
	nodes []state.Ref
	// own are the objects whose changes are the subject's.
	own []state.Ref
}

func emptyScope() scope {
	return scope{jobs: keyed(nil), pods: keyed(nil), volumes: keyed(nil), nodes: []state.Ref{}}
}

func keyed(keys []string) history.Selection {
	return history.Selection{Keys: append([]string{}, keys...)}
}

// inquest is a subject that has been found. Of the records, the one of its kind is set.
type inquest struct {
	*why.Answer
	scope
	machine why.Machine
	job     jobRecord
	pod     podRecord
	volume  volumeRecord
}

func (a *artist) investigate(of subject) (in inquest, err error) {
	if in.Answer, err = a.inquiry.Explain(of.kind, of.id); err != nil {
		return in, err
	}
	switch ref := in.Subject; of.kind {
	case state.KindJob:
		// Only its pods may tell of it.
		if in.job = stored[*state.Job](a, ref.Key); in.job.Object == nil {
			in.job.Object = &state.Job{Job: &slurm.Job{RawID: ref.Key, ID: ref.Name}}
		}
		in.scope = a.scopeOfJob(in.job, in.Runs)
	case state.KindPod:
		pods := history.Keyed[*state.Pod](a.view, ref.Key)
		in.pod, in.scope = stored[*state.Pod](a, ref.Key), a.scopeOfPods(pods)
		in.jobs = a.jobsOf(pods)
	case state.KindVolume:
		in.volume = stored[*state.Volume](a, ref.Key)
		in.scope = a.scopeOfVolume(in.volume)
	default:
		if in.machine = a.machineOf(state.Ref{Kind: of.kind, Key: of.id}); in.machine.Kube.Object == nil {
			in.machine = a.inquiry.SlurmMachine(of.id)
		}
		in.scope = a.scopeOfMachine(in.machine)
		return in, nil
	}
	in.own = []state.Ref{in.Subject}
	return in, nil
}

func stored[T state.Object](a *artist, key string) (record history.Record[T]) {
	if found := history.Keyed[T](a.view, key); len(found) > 0 {
		return found[0]
	}
	return record
}

func (a *artist) scopeOfMachine(m why.Machine) scope {
	s := emptyScope()
	if node := m.Kube.Object; node != nil {
		s.pods, s.volumes = history.Selection{Tie: history.PodsOn(node.Name)}, history.Selection{Tie: history.VolumesOn(node.Name)}
		s.own = append(s.own, node.Ref())
	}
	if node := m.Slurm.Object; node != nil {
		s.jobs, s.own = history.Selection{Tie: history.JobsOn(node.Name)}, append(s.own, node.Ref())
	}
	return s
}

// scopeOfPods has the pods, and their nodes and claims.
func (a *artist) scopeOfPods(pods []podRecord) scope {
	s := emptyScope()
	for _, pod := range pods {
		s.pods.Keys, s.nodes = append(s.pods.Keys, pod.Object.UID), append(s.nodes, nodeRef(pod.Object.Node))
		for _, claim := range a.claimsOf(pod) {
			s.volumes.Keys = append(s.volumes.Keys, claim.Object.UID)
		}
	}
	return s
}

func (a *artist) jobsOf(pods []podRecord) history.Selection {
	var keys []string
	for _, pod := range pods {
		if job, tagged := a.inquiry.JobOf(pod); tagged {
			keys = append(keys, job.Object.Ref().Key)
		}
	}
	return keyed(keys)
}

// claimsOf takes, of the claims that have had a name, the first that was still there when the pod was made.
func (a *artist) claimsOf(pod podRecord) (claims []volumeRecord) {
	for _, name := range pod.Object.Claims {
		for _, claim := range slices.Backward(history.Named[*state.Volume](a.view, name)) {
			if claim.Object.Namespace == pod.Object.Namespace && (!claim.Gone || !claim.Updated.Before(pod.Object.Created)) {
				claims = append(claims, claim)
				break
			}
		}
	}
	return claims
}

// scopeOfJob has, as its jobs, the parts of its array or heterogeneous job.
func (a *artist) scopeOfJob(job jobRecord, runs []why.Run) scope {
	s := a.scopeOfPods(a.inquiry.PodsOf(job))
	if parent := slurm.ParentID(job.Object.ID); parent != job.Object.ID {
		s.jobs = history.Selection{Links: []string{parent}}
	}
	for _, run := range append(runs, why.Run{Nodes: job.Object.Nodes}) {
		for _, node := range run.Nodes {
			s.nodes = append(s.nodes, slurmNodeRef(node))
		}
	}
	return s
}

// maxUsers is how many of a claim's latest pods lead to its jobs and nodes. The others do so from its list of pods.
const maxUsers = 200

func (a *artist) scopeOfVolume(volume volumeRecord) scope {
	if volume.Object == nil {
		return emptyScope()
	}
	users := history.Selection{Tie: history.PodsWith(volume.Object.Namespace, volume.Object.Name), During: history.Always()}
	if volume.Gone {
		users.During.Until = volume.Updated
	}
	latest := users
	latest.Descending, latest.Limit = true, maxUsers
	pods := history.Find[*state.Pod](a.view, latest)
	s := a.scopeOfPods(pods)
	s.jobs, s.pods, s.volumes, s.nodes = a.jobsOf(pods), users, keyed(nil), append(s.nodes, nodeRef(volume.Object.Node))
	return s
}
