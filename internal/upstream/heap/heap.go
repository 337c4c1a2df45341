// Package heap paces Go's collector for a cluster's processes, which should
// start fast and then be small. It steps aside if GOGC is set.
package heap

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// startPercent is GOGC while a program starts, when most of what it allocates stays.
	startPercent = 200
	usualPercent = 100
	startTime    = 5 * time.Second

	checkInterval = 3 * time.Second
	// idleRate is the most that an idle program allocates between two checks, as a share of its live heap.
	idleRate = 0.1
	// A trim must promise at least minGain bytes, and minShare of the live heap.
	minGain  = 1 << 20
	minShare = 0.1
)

// Pace collects seldom at first, and then gives spare memory back whenever the
// process is idle. Left alone, Go would keep up to twice the live heap.
func Pace() {
	if os.Getenv("GOGC") != "" {
		return
	}
	go func() {
		time.Sleep(startTime)
		debug.SetGCPercent(usualPercent)
		// floor is what the last trim could not give back.
		var floor uint64
		for before, ticks := read(), time.Tick(checkInterval); ; {
			<-ticks
			now := read()
			floor = min(floor, now.held)
			if worthTrimming(before, now, floor) {
				debug.FreeOSMemory()
				now = read()
				floor = now.held
			}
			before = now
		}
	}()
	debug.SetGCPercent(startPercent)
}

// state is in bytes.
type state struct{ allocated, live, held uint64 }

func worthTrimming(before, now state, floor uint64) bool {
	idle := float64(now.allocated-before.allocated) < max(minGain, idleRate*float64(now.live))
	return idle && float64(now.held-floor) > max(minGain, minShare*float64(now.live))
}

func read() state {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) uint64 { return samples[i].Value.Uint64() }
	return state{allocated: value(0), live: value(1), held: value(2) - value(3)}
}
