package podwatch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/base/progress"
)

const (
	// Pods that end within quietTime are not named, and nor is a change within it.
	quietTime = time.Second
	mostNamed = 8
)

// Watch names the pods that are being waited for, and keeps ctx's patience
// from running out while one is within its grace period.
func Watch(ctx context.Context, report *progress.Reporter, left func() []Pod) (stop func()) {
	done := make(chan struct{})
	go func() {
		var named []string
		for {
			select {
			case <-done:
				return
			case <-time.After(quietTime):
			}
			waited := slices.DeleteFunc(left(), func(pod Pod) bool { return !pod.Until.After(time.Now()) })
			if len(waited) == 0 {
				continue
			}
			patience.Advanced(ctx)
			if names := namesOf(waited); !slices.Equal(names, named) {
				named = names
				last := slices.MaxFunc(waited, func(a, b Pod) int { return a.Until.Compare(b.Until) })
				report.Printf("Waiting up to %.0fs for these pods to end: %s", math.Ceil(time.Until(last.Until).Seconds()), abridge(names))
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// Stop is a stop that completes even if its time runs out.
type Stop struct {
	// Run returns once the pods have ended, whether by themselves or by Kill.
	Run func(context.Context) error
	// Left returns the pods that still run.
	Left func() []Pod
	Kill func(context.Context) error
}

// Oversee runs the stop. If limit's time runs out, the pods that are left are killed and named.
func (s Stop) Oversee(limit context.Context, report *progress.Reporter) error {
	ctx, cancel := patience.Overtime(limit)
	defer cancel()
	defer Watch(limit, report, s.Left)()
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx) }()
	select {
	case err := <-ended:
		return err
	case <-limit.Done():
	}
	if !errors.Is(context.Cause(limit), patience.ErrExhausted) {
		return <-ended
	}
	if left := s.Left(); len(left) > 0 {
		report.Warnf("the time is up, so these pods are killed: %s", strings.Join(namesOf(left), ", "))
	}
	return errors.Join(s.Kill(ctx), <-ended)
}

func namesOf(pods []Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, printable.Line(pod.Name))
	}
	slices.Sort(names)
	return names
}

func abridge(names []string) string {
	if len(names) <= mostNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
}
