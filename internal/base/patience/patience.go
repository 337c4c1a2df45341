// Package patience gives workflows a time limit that stretches on slow machines.
package patience

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrExhausted is the cause of a context whose time has run out.
var ErrExhausted = errors.New("out of time")

// Stall is the least time that a command goes on without progress.
const Stall = 5 * time.Minute

// ParseTimeout reads a timeout for Limit, from a flag or a file.
func ParseTimeout(text string) (timeout time.Duration, valid bool) {
	timeout, err := time.ParseDuration(text)
	return timeout, err == nil && timeout >= 0
}

type (
	watchKey   struct{}
	limitedKey struct{}
)

type watch struct {
	stall time.Duration
	timer *time.Timer

	mu      sync.Mutex
	reached map[string]bool
}

// Limit ends the context after timeout. With a timeout of 0, it does so only
// once stall has passed since the last new milestone.
func Limit(ctx context.Context, timeout, stall time.Duration) (context.Context, context.CancelFunc) {
	ctx = context.WithValue(ctx, limitedKey{}, true)
	if timeout != 0 {
		return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %s (--timeout allows more)", ErrExhausted, timeout))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watch{stall: stall, reached: map[string]bool{}}
	w.timer = time.AfterFunc(stall, func() {
		cancel(fmt.Errorf("%w after %s without progress (--timeout allows more)", ErrExhausted, stall))
	})
	return context.WithValue(ctx, watchKey{}, w), func() {
		w.timer.Stop()
		cancel(nil)
	}
}

// Ensure gives a wait the usual limit, unless its workflow has set one.
func Ensure(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Value(limitedKey{}) != nil {
		return ctx, func() {}
	}
	return Limit(ctx, 0, Stall)
}

// Afterwards is for undoing, which goes on when ctx has ended, but not for ever.
func Afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return Limit(context.WithoutCancel(ctx), 0, Stall)
}

// Advanced notes progress in work that has an end, such as a copy.
func Advanced(ctx context.Context) {
	if w, watched := ctx.Value(watchKey{}).(*watch); watched {
		w.timer.Reset(w.stall)
	}
}

// Reached notes a milestone. Each counts once, so work that goes in circles runs out of time.
func Reached(ctx context.Context, format string, args ...any) {
	w, watched := ctx.Value(watchKey{}).(*watch)
	if !watched {
		return
	}
	milestone := fmt.Sprintf(format, args...)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.reached[milestone] {
		w.reached[milestone] = true
		w.timer.Reset(w.stall)
	}
}

// overtime is what is left for finishing once the time has run out.
const overtime = time.Minute

// Overtime is for work that must be finished even if limit's time runs out. It
// ends a little after that, or at once if limit ends for another reason.
func Overtime(limit context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(limit))
	stop := context.AfterFunc(limit, func() {
		if errors.Is(context.Cause(limit), ErrExhausted) {
			select {
			case <-ctx.Done():
			case <-time.After(overtime):
			}
		}
		cancel(context.Cause(limit))
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
