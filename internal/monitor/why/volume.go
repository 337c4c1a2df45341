package why

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

func (r *report) explainVolume(id string) error {
	record, err := findNamespaced[*state.Volume](r, id)
	if err != nil {
		return err
	}
	found := r.diagnoseVolume(record)
	r.answer.Verdict = r.Volume(record)
	r.show(record.Object.Ref())
	if !record.Gone {
		r.showAround(Machine{Kube: r.kubeNode(record.Object.Node)}, history.Span{Since: r.asOf()}, found)
	}
	return nil
}

// Volume gives the verdict on a claim. One that cannot be reached has a node to Blame.
func (in *Inquiry) Volume(record history.Record[*state.Volume]) Verdict {
	found := in.diagnoseVolume(record)
	if record.Gone {
		return in.verdict(record.Object.Ref(), found, found.predicate)
	}
	return in.verdict(record.Object.Ref(), found, found.predicate, state.KindVolume)
}

func (in *Inquiry) diagnoseVolume(record volumeRecord) finding {
	claim := record.Object
	if record.Gone {
		return finding{cause: Deleted, level: words.Notice, predicate: "was deleted", time: record.Updated}
	}
	if found, refused := in.refusal(claim); refused {
		return found
	}
	if away := slices.Concat(in.outagesDuring(claim.Node, history.Span{}), in.deletionOf(claim.Node)); len(away) > 0 {
		found := away[0]
		switch {
		case claim.Phase != corev1.ClaimBound:
			found.predicate = "cannot be made because " + found.clause
		case isLocal(claim):
			found.level, found.predicate = words.Bad, "is unreachable because "+found.clause
		default:
			// The history has only the node that a claim was made for, not where its data is.
			found.level, found.predicate = words.Warning, "is unreachable if its data is on one node only, because "+found.clause
		}
		return found
	}
	switch {
	case claim.Phase == corev1.ClaimBound:
		return finding{cause: None, predicate: "is bound", node: claim.Node}
	case history.Count[*state.Pod](in.view, history.Selection{Tie: history.PodsWith(claim.Namespace, claim.Name), During: history.Still()}).Total() == 0:
		return finding{cause: None, level: words.Notice, predicate: "is pending, and no pod uses it yet", next: "Most storage classes make a volume only for its first pod."}
	}
	return finding{
		cause: Unknown, level: words.Notice, predicate: "is pending, and the history does not show why", node: claim.Node,
		next: "Ask about its pod, since most storage classes wait until that has a node.",
	}
}

// isLocal knows raftup's provisioner, and by their names the usual others that use a node's own disks.
func isLocal(claim *state.Volume) bool {
	return slices.ContainsFunc([]string{"raftup", "local", "hostpath", "lvm"}, func(word string) bool { return strings.Contains(claim.Provisioner, word) })
}

// refusal is a claim's own account of having no volume.
func (in *Inquiry) refusal(claim *state.Volume) (finding, bool) {
	found := finding{cause: VolumeFailed, level: words.Bad, blame: claim.Ref(), next: "See `kubectl describe pvc -n " + claim.Namespace + " " + claim.Name + "`."}
	switch claim.Phase {
	case corev1.ClaimLost:
		found.predicate = "has lost its volume"
		return found, true
	case corev1.ClaimBound:
		return finding{}, false
	}
	warning := first(in.view.ChangesOn(claim.Ref(), state.TopicWarning, "", history.Always(), 1))
	found.predicate, found.time = "was refused a volume"+quoted(warning.Reason+": "+warning.Message), warning.Time
	return found, warning.Topic != ""
}
