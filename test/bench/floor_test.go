package bench

import (
	"slices"
	"testing"
	"time"

	"raftup.dev/raftup/test/harness"
)

// runs is how often a time is measured. Its median is reported.
const runs = 5

// settleTime lets pods that are starting get out of the way of a measurement.
const settleTime = 5 * time.Second

var floorTimes []time.Duration

func floorRows(b *testing.B) []row {
	return []row{{title: "The floor", unit: "s", today: floor(b).Seconds()}}
}

func inFloors(b *testing.B, seconds row) row { return seconds.per("floors", floor(b).Seconds()) }

// floor is the time that etcd and upstream's API server alone take to pass /readyz. It is measured once in a run.
func floor(b *testing.B) time.Duration {
	for len(floorTimes) < runs {
		scope := &cleanups{TB: b}
		_, took := harness.BareAPIServer(scope)
		scope.run()
		floorTimes = append(floorTimes, took)
	}
	return median(floorTimes)
}

// cleanups lets one of several runs end its processes before the next begins.
type cleanups struct {
	testing.TB
	pending []func()
}

func (c *cleanups) Cleanup(cleanup func()) {
	if len(c.pending) == 0 {
		c.TB.Cleanup(c.run)
	}
	c.pending = append(c.pending, cleanup)
}

func (c *cleanups) run() {
	for _, cleanup := range slices.Backward(c.pending) {
		cleanup()
	}
	c.pending = nil
}

func median[T time.Duration | float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// reportSeconds also drops ns/op, which would count the set-up.
func reportSeconds(b *testing.B, name string, took time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), name+"-s")
}

// reportInFloors reports a time in seconds, and as a multiple of the floor.
func reportInFloors(b *testing.B, name string, took time.Duration) {
	reportSeconds(b, name, took)
	b.ReportMetric(took.Seconds()/floor(b).Seconds(), name+"-floors")
}
