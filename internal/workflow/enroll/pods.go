package enroll

import (
	"context"
	"slices"
	"sync"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/protocol/podwatch"
	"raftup.dev/raftup/internal/state/spec"
)

// endPods waits for the pods that a drain leaves on a machine, and kills them if limit's time runs out.
func endPods(limit context.Context, s *session, machine spec.Machine, report *progress.Reporter) error {
	var (
		mu     sync.Mutex
		left   machineapi.PodsLeft
		killed bool
	)
	// A session takes one call at a time.
	ask := func(kill bool) (done bool, err error) {
		mu.Lock()
		defer mu.Unlock()
		if !killed {
			killed = kill
			left, err = call(s, machineapi.EndPods, machineapi.PodOrder{TunnelKey: machine.TunnelKey, Kill: kill})
		}
		return left.Done || killed, err
	}
	return podwatch.Stop{
		Run: func(context.Context) error {
			for {
				if done, err := ask(false); done || err != nil {
					return err
				}
			}
		},
		Left: func() []podwatch.Pod {
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(left.Pods)
		},
		Kill: func(context.Context) error {
			_, err := ask(true)
			return err
		},
	}.Oversee(limit, report)
}
