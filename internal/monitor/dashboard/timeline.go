package dashboard

import (
	"fmt"
	"slices"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

// maxTurns is the most states, and the most marks, that one lane shows.
const maxTurns = 15

// timeline is a drawing, of which each lane opens to say the same in words. Positions are percentages of its width.
type timeline struct {
	a       *artist
	span    history.Span
	Windows []link
	Ticks   []mark
	Lanes   []lane
	// Rest leads to what is not drawn.
	Rest link
}

type lane struct {
	ID, Name, Side string
	Bars, Gaps     []bar
	Marks          []mark
	Turns          []turn
	All            link
}

type bar struct {
	X, Width string
	badge
}

type mark struct {
	X string
	badge
}

// turn is the moment at which a state begins. One without a Tone only ends the state before.
type turn struct {
	At time.Time
	badge
}

// spanOf does not reach back before the history begins.
func (a *artist) spanOf(within window) history.Span {
	if len(a.coverage) > 0 {
		within.span = min(within.span, a.asOf.Sub(a.coverage[0].Since))
	}
	return history.Span{Since: a.asOf.Add(-within.span), Until: a.asOf}
}

func (a *artist) newTimeline(span history.Span) *timeline {
	length := max(span.Until.Sub(span.Since), 10*time.Second)
	t := &timeline{a: a, span: history.Span{Since: span.Until.Add(-length), Until: span.Until}}
	const mostTicks = 8
	step, layout := (length/mostTicks).Truncate(24*time.Hour)+24*time.Hour, "Jan 2"
	for _, shorter := range []time.Duration{12 * time.Hour, 4 * time.Hour, time.Hour, 30 * time.Minute, 10 * time.Minute, 2 * time.Minute, 30 * time.Second, 10 * time.Second} {
		if length > mostTicks*shorter {
			break
		} else if step, layout = shorter, "15:04"; step < time.Minute {
			layout = time.TimeOnly
		}
	}
	_, seconds := span.Until.In(a.zone).Zone()
	east := time.Duration(seconds) * time.Second
	for at := t.span.Since.Add(east).Truncate(step).Add(step - east); at.Before(span.Until); at = at.Add(step) {
		// A label at the very edge would be cut off.
		if x := t.position(at); x > 8 && x < 92 {
			t.Ticks = append(t.Ticks, mark{percent(x), badge{Text: at.In(a.zone).Format(layout)}})
		}
	}
	return t
}

// add draws each state up to the next different one, and a dot for each event.
func (t *timeline) add(drawn lane, of state.Ref, states, events []turn) {
	states = slices.CompactFunc(states, func(a, b turn) bool { return a.badge == b.badge })
	for len(states) > 1 && !states[1].At.After(t.span.Since) {
		states = states[1:]
	}
	drawn.ID, drawn.All = string(of.Kind)+"-"+of.Key, link{Text: "Open " + clipped(of.String()), Href: linkTo(of).Href}
	if len(states) > maxTurns || len(events) > maxTurns {
		drawn.Side, drawn.All = drawn.Side+" (the latest)", link{Text: "All its changes", Href: address{list: changeList, subject: subjectOf(of)}.String()}
		states, events = states[max(0, len(states)-maxTurns):], events[max(0, len(events)-maxTurns):]
	}
	for index, current := range states {
		until := t.span.Until
		if index+1 < len(states) {
			until = states[index+1].At
		}
		if current.Tone != "" {
			drawn.Bars = t.appendBar(drawn.Bars, current.At, until, current.badge)
			drawn.Turns = append(drawn.Turns, current)
		}
	}
	for _, event := range events {
		drawn.Marks, drawn.Turns = append(drawn.Marks, mark{percent(t.position(event.At)), event.badge}), append(drawn.Turns, event)
	}
	for _, gap := range t.gaps(of.Kind) {
		drawn.Gaps = t.appendBar(drawn.Gaps, gap.Since, gap.Until, badge{})
		drawn.Turns = append(drawn.Turns, turn{gap.Since, badge{Text: "not watched for " + state.Duration(gap.Until.Sub(gap.Since))}})
	}
	slices.SortStableFunc(drawn.Turns, func(a, b turn) int { return a.At.Compare(b.At) })
	t.Lanes = append(t.Lanes, drawn)
}

// gaps lists the latest times in the drawing in which no monitor watched, or a source was silent.
func (t *timeline) gaps(source state.Kind) (gaps []history.Span) {
	for index := 1; index < len(t.a.coverage); index++ {
		gaps = append(gaps, history.Span{Since: t.a.coverage[index-1].Until, Until: t.a.coverage[index].Since})
	}
	if silence, silent := t.a.silence(source); silent && !silence.Since.IsZero() {
		gaps = append(gaps, history.Span{Since: silence.Since, Until: t.a.asOf})
	}
	gaps = slices.DeleteFunc(gaps, func(gap history.Span) bool { return t.position(gap.Until) <= t.position(gap.Since) })
	return gaps[max(0, len(gaps)-maxTurns):]
}

func (t *timeline) appendBar(bars []bar, since, until time.Time, b badge) []bar {
	start, end := t.position(since), t.position(until)
	if end < start || end == 0 {
		return bars
	}
	// Even a moment gets enough width to be seen.
	const least = 0.4
	return append(bars, bar{percent(min(start, 100-least)), percent(max(end-start, least)), b})
}

func (t *timeline) position(at time.Time) float64 {
	return min(100, max(0, 100*at.Sub(t.span.Since).Seconds()/t.span.Until.Sub(t.span.Since).Seconds()))
}

func percent(value float64) string { return fmt.Sprintf("%.2f%%", value) }
