// Package tape records what a monitor's sources report, as text, and plays that to another monitor.
//
// After a line of JSON, which is the Header, each line of a tape has the seconds since its start, a verb, a kind of
// object, its key and a text. The text of a sighting is a JSON merge patch on the one before.
package tape

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"raftup.dev/raftup/internal/monitor/state"
)

const version = 1

// Header says when and where a tape was made.
type Header struct {
	Version int       `json:"version"`
	Began   time.Time `json:"began"`
	Seconds float64   `json:"seconds"`
	// Workers are the Kubernetes nodes on the tape.
	Workers    []string `json:"workers"`
	Slurm      bool     `json:"slurm,omitempty"`
	Accounting bool     `json:"accounting,omitempty"`
}

// End is when the recording stopped.
func (h Header) End() time.Time { return h.Began.Add(duration(h.Seconds)) }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

type verb string

const (
	seen verb = "seen"
	// gone has the kind of removal for its text.
	gone   verb = "gone"
	synced verb = "synced"
	// accounted is a run as sacct gave it.
	accounted verb = "accounted"
	// fails has squeue's error for its text, or none once it answers again.
	fails verb = "fails"
)

// runKind keeps what sacct gave apart from what squeue did.
const runKind state.Kind = "run"

type line struct {
	seconds   float64
	verb      verb
	kind      state.Kind
	key, text string
}

func (l line) String() string {
	return strings.TrimSpace(fmt.Sprintf("%.2f %s %s %s %s", l.seconds, l.verb, l.kind, l.key, l.text))
}

// Tape is a recording.
type Tape struct {
	Header
	lines []line
}

// String is the text that Parse reads.
func (t *Tape) String() string {
	header, _ := json.Marshal(t.Header) // It has only plain fields.
	text := []string{string(header)}
	for _, line := range t.lines {
		text = append(text, line.String())
	}
	return strings.Join(text, "\n") + "\n"
}

// Parse reads a tape.
func Parse(text string) (*Tape, error) {
	header, rest, _ := strings.Cut(text, "\n")
	t := new(Tape)
	if err := json.Unmarshal([]byte(header), &t.Header); err != nil {
		return nil, err
	} else if t.Version != version {
		return nil, fmt.Errorf("the tape has version %d, not %d: record it again", t.Version, version)
	}
	for text := range strings.Lines(rest) {
		fields := append(strings.SplitN(strings.TrimSpace(text), " ", 5), "", "", "", "")
		next := line{verb: verb(fields[1]), kind: state.Kind(fields[2]), key: fields[3], text: fields[4]}
		if _, err := fmt.Sscan(fields[0], &next.seconds); err != nil {
			return nil, fmt.Errorf("line %q: %w", text, err)
		}
		t.lines = append(t.lines, next)
	}
	return t, nil
}
