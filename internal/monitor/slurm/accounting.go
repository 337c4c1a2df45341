package slurm

import (
	"context"
	"errors"
	"time"
)

const (
	// accountingInterval is how often accounting is asked while no job has gone missing.
	accountingInterval = time.Minute
	// accountingOverlap allows for records that reach accounting late.
	accountingOverlap = 5 * time.Minute
	// accountingReach is how far back accounting is asked after a long stop.
	accountingReach = 7 * 24 * time.Hour
	// sliceOverlap allows for the time that sacct takes to start, since it counts back from its own clock.
	sliceOverlap  = 10 * time.Second
	shortestSlice = time.Minute
	// slicesPerRead keeps the past from holding up the present.
	slicesPerRead = 8
	firstPause    = 10 * time.Second
	longestPause  = 10 * time.Minute
)

// Ledger follows accounting through time, in slices as short as accounting demands.
type Ledger struct {
	ask func(ctx context.Context, since, until time.Time) (Listing[*Job], error)
	// Through is the moment up to which every end has been read, or zero.
	Through time.Time
	// from is where the next slice begins.
	from  time.Time
	slice time.Duration
	// due is when to ask again. pause is how long the last failure put that off, or zero.
	due   time.Time
	pause time.Duration
}

// NewLedger goes on from where an earlier one got to, or from now if that is zero.
func NewLedger(ask func(ctx context.Context, since, until time.Time) (Listing[*Job], error), through time.Time) *Ledger {
	from := through
	if from.IsZero() {
		from = time.Now()
	}
	return &Ledger{ask: ask, Through: through, from: from.Add(-accountingOverlap), slice: 24 * time.Hour}
}

// Due reports whether to Read now. Urgency does not shorten the pause after a failure.
func (l *Ledger) Due(urgent bool) bool { return urgent && l.pause == 0 || !time.Now().Before(l.due) }

// Read returns the runs that have ended since the last call, and some again. What it returns with an error is valid.
func (l *Ledger) Read(ctx context.Context) (all Listing[*Job], err error) {
	now := time.Now()
	if earliest := now.Add(-accountingReach); l.from.Before(earliest) {
		l.from = earliest
	}
	for range slicesPerRead {
		span := min(l.slice, now.Sub(l.from))
		until := l.from.Add(span)
		listing, err := l.ask(ctx, l.from, until)
		switch {
		case errors.Is(err, ErrTooWide) && span > shortestSlice:
			l.slice = max(span/2, shortestSlice)
			continue
		case err != nil:
			// A slice may also be too much to answer in time.
			if span > time.Hour {
				l.slice = span / 2
			}
			l.pause = min(max(2*l.pause, firstPause), longestPause)
			l.due = now.Add(l.pause)
			return all, err
		}
		all.Items, all.BadLines = append(all.Items, listing.Items...), append(all.BadLines, listing.BadLines...)
		l.from, l.pause = until.Add(-sliceOverlap), 0
		if until.After(l.Through) {
			l.Through = until
		}
		if !until.Before(now) {
			l.from, l.due = now.Add(-accountingOverlap), now.Add(accountingInterval)
			break
		}
	}
	return all, nil
}
