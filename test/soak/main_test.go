// Package soak tests that a cluster heals after faults, and that commands leave nothing behind.
package soak

import (
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"raftup.dev/raftup/test/harness"
)

var (
	seed    = flag.Uint64("seed", rand.Uint64N(1e6), "decides the order, victims and moments")
	workers = flag.Int("workers", 2, "workers of the cluster that gets the faults")
	rounds  = flag.Int("rounds", 1, "how often each fault is applied")
	kills   = flag.Int("kills", 5, "how often each command is killed")
	cycles  = flag.Int("cycles", 50, "create-and-delete cycles")

	controlPlaneStrikes = flag.Int("control-plane-faults", 24, "faults of the cluster with three control planes")
)

func TestMain(m *testing.M) { harness.Main(m) }

// dice gives each test a sequence of its own, so that it makes the same choices when it is run alone.
func dice(t *testing.T) *rand.Rand {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("repeat this with: make soak TESTFLAGS='-seed %d -run %s'", *seed, t.Name())
		}
	})
	name := fnv.New64()
	name.Write([]byte(t.Name()))
	return rand.New(rand.NewPCG(*seed, name.Sum64()))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least))).Round(time.Millisecond)
}

// healLimit outlasts the kubelet's longest wait before it restarts a container.
const healLimit = 7 * time.Minute

// await is harness.Eventually, with more patience and less polling.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	reported := false
	for began := time.Now(); ; time.Sleep(min(200*time.Millisecond+time.Since(began)/20, 2*time.Second)) {
		if err := check(); err == nil {
			return
		} else if time.Since(began) > healLimit {
			t.Fatalf("waited %s for %s: %v", healLimit, what, err)
		} else if time.Since(began) > 30*time.Second && !reported {
			reported = true
			t.Logf("still waiting for %s: %.200v", what, err)
		}
	}
}

func logTimes(t *testing.T, what string, times []time.Duration) {
	t.Helper()
	if slices.Sort(times); len(times) > 0 {
		t.Logf("%d %s: median %.0f s, longest %.0f s", len(times), what, times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
	}
}
