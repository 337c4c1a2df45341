package patience

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyNewMilestonesStretchTheDefault(t *testing.T) {
	for _, test := range []struct {
		name       string
		timeout    time.Duration
		milestones []int
		want       time.Duration
	}{
		{"no progress", 0, nil, 5 * time.Minute},
		{"slow progress", 0, []int{1, 2, 3}, 17 * time.Minute},
		{"circles", 0, []int{1, 2, 1, 2, 1}, 13 * time.Minute},
		{"a given timeout", 6 * time.Minute, []int{1, 2, 3}, 6 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			ctx, cancel := Limit(t.Context(), test.timeout, 5*time.Minute)
			defer cancel()
			for _, milestone := range test.milestones {
				select {
				case <-ctx.Done():
				case <-time.After(4 * time.Minute):
					Reached(ctx, "step %d", milestone)
				}
			}
			<-ctx.Done()
			if took := time.Since(began); took != test.want || !errors.Is(context.Cause(ctx), ErrExhausted) {
				t.Errorf("%s: ended after %s with %v, want %s", test.name, took, context.Cause(ctx), test.want)
			}
		})
	}
}

func TestWorkThatAdvancesHasNoLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := Limit(t.Context(), 0, 5*time.Minute)
		defer cancel()
		for range 100 {
			time.Sleep(4 * time.Minute)
			Advanced(ctx)
		}
		if ctx.Err() != nil {
			t.Error(context.Cause(ctx))
		}
	})
}
