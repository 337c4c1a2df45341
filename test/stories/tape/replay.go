package tape

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"raftup.dev/raftup/internal/monitor"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// Config is that of a monitor with default settings which writes only a history.
func Config(history string) monitor.Config {
	config := monitor.Defaults()
	config.Labels.Cluster, config.History, config.Slurm, config.Log = "lab", history, nil, slog.New(slog.DiscardHandler)
	return config
}

// Replay runs a monitor on the tape, on a clock that shows the tape's time and does not wait.
func (t *Tape) Replay(test *testing.T, history string) {
	synctest.Test(test, func(test *testing.T) {
		time.Sleep(time.Until(t.Began))
		config := Config(history)
		config.Kubernetes = &player{Tape: t, test: test}
		if t.Slurm {
			// A look is made a little later than on the tape, or a little earlier.
			config.Slurm = &player{Tape: t, test: test, ahead: config.SlurmInterval / 2}
		}
		ctx, cancel := context.WithDeadline(test.Context(), t.End())
		defer cancel()
		if err := monitor.Run(ctx, config); err != nil {
			test.Fatal(err)
		}
	})
}

// player is one source on a tape.
type player struct {
	*Tape
	test  *testing.T
	ahead time.Duration
	// next is the line to come, and objects and failure are what those before it add up to.
	next    int
	objects map[state.Kind]map[string][]byte
	failure string
}

// step applies the next line, and returns the last state of its object.
func (p *player) step() (line, []byte) {
	l := p.lines[p.next]
	if p.next++; p.objects == nil {
		p.objects = map[state.Kind]map[string][]byte{}
	}
	if p.objects[l.kind] == nil {
		p.objects[l.kind] = map[string][]byte{}
	}
	encoded := p.objects[l.kind][l.key]
	switch l.verb {
	case seen, accounted:
		var err error
		if encoded == nil {
			encoded = []byte(l.text)
		} else if encoded, err = jsonpatch.MergePatch(encoded, []byte(l.text)); err != nil {
			p.test.Errorf("%s: %v", l, err)
		}
		p.objects[l.kind][l.key] = encoded
	case gone:
		delete(p.objects[l.kind], l.key)
	case fails:
		p.failure = l.text
	}
	return l, encoded
}

func decode[T any](p *player, encoded []byte) *T {
	object := new(T)
	if err := json.Unmarshal(encoded, object); err != nil {
		p.test.Errorf("%s: %v", encoded, err)
	}
	return object
}

func (p *player) Watch(ctx context.Context, observer state.Observer) {
	decoders := map[state.Kind]func([]byte) state.Object{
		state.KindPod:    func(encoded []byte) state.Object { return decode[state.Pod](p, encoded) },
		state.KindNode:   func(encoded []byte) state.Object { return decode[state.Node](p, encoded) },
		state.KindVolume: func(encoded []byte) state.Object { return decode[state.Volume](p, encoded) },
		state.KindEvent:  func(encoded []byte) state.Object { return decode[state.Event](p, encoded) },
	}
	for p.next < len(p.lines) && ctx.Err() == nil {
		l, encoded := p.step()
		time.Sleep(time.Until(p.Began.Add(duration(l.seconds))))
		switch decoder := decoders[l.kind]; {
		case decoder == nil:
		case l.verb == synced:
			observer.Synced(l.kind)
		case l.verb == gone:
			observer.Removed(decoder(encoded), state.Removal(l.text))
		default:
			observer.Changed(decoder(encoded))
		}
	}
}

func listing[T any](p *player, kind state.Kind) (l slurm.Listing[*T]) {
	for _, key := range slices.Sorted(maps.Keys(p.objects[kind])) {
		l.Items = append(l.Items, decode[T](p, p.objects[kind][key]))
	}
	return l
}

func (p *player) Jobs(context.Context) (slurm.Listing[*slurm.Job], error) {
	for p.next < len(p.lines) && duration(p.lines[p.next].seconds) < time.Since(p.Began)+p.ahead {
		p.step()
	}
	if p.failure != "" {
		return slurm.Listing[*slurm.Job]{}, errors.New(p.failure)
	}
	return listing[slurm.Job](p, state.KindJob), nil
}

func (p *player) Nodes(context.Context) (slurm.Listing[*slurm.Node], error) {
	return listing[slurm.Node](p, state.KindSlurmNode), nil
}

// EndedJobs knows a run from its end on, since a replay may ask at other moments than the tape's monitor did.
func (p *player) EndedJobs(_ context.Context, since, until time.Time) (slurm.Listing[*slurm.Job], error) {
	if !p.Accounting {
		return slurm.Listing[*slurm.Job]{}, slurm.ErrNoAccounting
	}
	whole := &player{Tape: p.Tape, test: p.test}
	for whole.next < len(p.lines) {
		whole.step()
	}
	runs := listing[slurm.Job](whole, runKind)
	runs.Items = slices.DeleteFunc(runs.Items, func(run *slurm.Job) bool { return run.Ended.Before(since) || run.Ended.After(until) })
	return runs, nil
}
