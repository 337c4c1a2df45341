package dashboard

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/monitor/words"
)

// tone is a CSS class that says how to feel about something. It only ever underlines a word.
type tone string

const (
	good    tone = "good"
	busy    tone = "busy"
	quiet   tone = "quiet"
	notice  tone = "notice"
	warning tone = "warning"
	bad     tone = "bad"
)

func toneOf(level words.Level) tone {
	return [...]tone{words.Fine: good, words.Notice: quiet, words.Warning: warning, words.Bad: bad}[level]
}

// badge is a state in a word or two.
type badge struct {
	Text string
	Tone tone
	Href string
	// AsOf is set if the source is silent.
	AsOf string
}

func badgeOf(meaning words.Meaning) badge {
	if meaning.Label == "Running" {
		return badge{Text: meaning.Label, Tone: busy}
	}
	return badge{Text: clipped(meaning.Label), Tone: toneOf(meaning.Level)}
}

// dated marks a state that may have changed unseen.
func (a *artist) dated(b badge, sources ...state.Kind) badge {
	for _, source := range sources {
		if silence, silent := a.silence(source); silent && silence.Since.IsZero() {
			b.AsOf = "not confirmed"
		} else if silent {
			b.AsOf = "as of " + silence.Since.In(a.zone).Format("Jan 2 15:04")
		}
	}
	return b
}

func (a *artist) silence(source state.Kind) (history.Silence, bool) {
	for _, silence := range a.silences {
		if silence.Source == source {
			return silence, true
		}
	}
	return history.Silence{}, false
}

func jobMeaning(job *state.Job) words.Meaning {
	if job.State == slurm.Pending {
		return words.PendingReason(job.Reason).Meaning
	}
	return words.JobState(job.State)
}

func (a *artist) jobBadges(record jobRecord, verdict why.Verdict) []badge {
	job, meaning := record.Object, jobMeaning(record.Object)
	switch {
	case job.State == "":
		return []badge{{Text: "Not in Slurm", Tone: quiet}}
	case job.State.Ended():
		return []badge{badgeOf(meaning)}
	case record.Gone:
		return []badge{{Text: "Vanished", Tone: warning}}
	}
	return withTrouble(a.dated(badgeOf(meaning), state.KindJob), meaning, verdict)
}

func (a *artist) podBadges(record podRecord, verdict why.Verdict) []badge {
	meaning, phase := words.Pod(record.Object), record.Object.Phase
	switch over := phase == corev1.PodFailed || phase == corev1.PodSucceeded; {
	case record.Gone && (over || !record.Object.Terminating.IsZero()):
		return []badge{badgeOf(meaning), {Text: "Gone", Tone: quiet}}
	case record.Gone:
		return []badge{{Text: "Gone", Tone: quiet}}
	case over:
		return []badge{badgeOf(meaning)}
	case verdict.Cause == why.NodeLost && verdict.Level.Trouble():
		meaning = words.Meaning{Label: "Unreachable", Level: verdict.Level}
	}
	return withTrouble(a.dated(badgeOf(meaning), state.KindPod), meaning, verdict)
}

func (a *artist) volumeBadges(record volumeRecord, verdict why.Verdict) []badge {
	label := cmp.Or(string(record.Object.Phase), "Pending")
	switch bound := record.Object.Phase == corev1.ClaimBound; {
	case record.Gone:
		return []badge{{Text: "Gone", Tone: quiet}}
	case bound && verdict.Level == words.Bad:
		label = "Unreachable"
	case bound && verdict.Level.Trouble():
		label = "Maybe unreachable"
	}
	return []badge{a.dated(badge{Text: label, Tone: toneOf(verdict.Level)}, state.KindVolume)}
}

// withTrouble keeps what a source calls well from looking well when more is known.
func withTrouble(own badge, meaning words.Meaning, verdict why.Verdict) []badge {
	if verdict.Level.Trouble() && !meaning.Level.Trouble() {
		return []badge{own, {Text: "In trouble", Tone: toneOf(verdict.Level)}}
	}
	return []badge{own}
}
