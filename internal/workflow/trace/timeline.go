// Package trace records a cluster's start as a timeline in Chrome's Trace Event
// Format, which Perfetto, chrome://tracing and speedscope open.
package trace

import (
	"encoding/json"
	"io"
	"sync"
	"time"
)

// Timeline collects events on rows, which stand in groups.
type Timeline struct {
	began time.Time

	mu     sync.Mutex
	events []event
	groups map[string]int
	rows   map[Row]int
}

// Row is one line of a viewer, such as a node's kubelet.
type Row struct{ Group, Name string }

// event has the format's own field names. Times are in microseconds.
type event struct {
	Name     string    `json:"name"`
	Phase    string    `json:"ph"`
	Time     int64     `json:"ts"`
	Duration int64     `json:"dur,omitempty"`
	Group    int       `json:"pid"`
	Row      int       `json:"tid"`
	Args     eventArgs `json:"args,omitzero"`
}

type eventArgs struct {
	Name       string   `json:"name,omitempty"`
	CPUSeconds float64  `json:"cpuSeconds,omitempty"`
	Cores      *float64 `json:"cores,omitempty"`
}

// New returns a timeline that begins now.
func New() *Timeline {
	return &Timeline{began: time.Now(), groups: map[string]int{}, rows: map[Row]int{}}
}

// Span adds something that lasted.
func (t *Timeline) Span(row Row, name string, from, to time.Time) { t.span(row, name, from, to, 0) }

func (t *Timeline) span(row Row, name string, from, to time.Time, cpu time.Duration) {
	t.add(row, from, event{Name: name, Phase: "X", Duration: max(1, to.Sub(from).Microseconds()), Args: eventArgs{CPUSeconds: cpu.Seconds()}})
}

func (t *Timeline) mark(row Row, name string) { t.add(row, time.Now(), event{Name: name, Phase: "i"}) }

// load adds a point to the graph of the CPU that a row uses.
func (t *Timeline) load(row Row, at time.Time, cores float64) {
	t.add(row, at, event{Name: row.Name + " CPU", Phase: "C", Args: eventArgs{Cores: &cores}})
}

func (t *Timeline) add(row Row, at time.Time, e event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.groups[row.Group] == 0 {
		t.groups[row.Group] = len(t.groups) + 1
		t.events = append(t.events, event{Name: "process_name", Phase: "M", Group: t.groups[row.Group], Args: eventArgs{Name: row.Group}})
	}
	if t.rows[row] == 0 {
		// Viewers take a row with the number of a group for that group's main thread.
		t.rows[row] = 1000 + len(t.rows)
		t.events = append(t.events, event{Name: "thread_name", Phase: "M", Group: t.groups[row.Group], Row: t.rows[row], Args: eventArgs{Name: row.Name}})
	}
	e.Time, e.Group, e.Row = max(0, at.Sub(t.began).Microseconds()), t.groups[row.Group], t.rows[row]
	t.events = append(t.events, e)
}

// Write encodes what has been collected.
func (t *Timeline) Write(out io.Writer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return json.NewEncoder(out).Encode(struct {
		Events []event `json:"traceEvents"`
	}{append([]event{}, t.events...)})
}
