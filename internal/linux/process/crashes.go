package process

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
)

const (
	crashesFormat = 1
	firstDelay    = 100 * time.Millisecond
	longestDelay  = 30 * time.Second
	// A program that ran this long is no longer in a crash loop.
	steadyAfter = time.Minute
)

// Crashes counts a program's unwanted exits since its node or cluster started.
type Crashes struct {
	FormatVersion int `json:"formatVersion"`
	Total         int `json:"total"`
	// InARow counts those since the program last ran steadily.
	InARow int    `json:"inARow"`
	Cause  string `json:"cause"`
}

func (r Record) crashesFile() string { return filepath.Join(r.RunDir, r.Name+".crashes") }

// Crashes returns the program's count, which is zero if none was recorded.
func (r Record) Crashes() Crashes {
	crashes, err := disk.ReadJSON[Crashes](r.crashesFile(), crashesFormat)
	if err != nil {
		return Crashes{FormatVersion: crashesFormat}
	}
	return *crashes
}

// ForgetCrashes resets the count, for a program that is started on purpose.
func (r Record) ForgetCrashes() error { return disk.RemoveTree(r.crashesFile()) }

// Backoff records a program's crashes and spaces out its restarts.
type Backoff struct {
	record  Record
	crashes Crashes
}

// NewBackoff carries on from what an earlier supervisor recorded.
func NewBackoff(record Record) *Backoff { return &Backoff{record, record.Crashes()} }

// Crashed notes an exit, and returns how long to wait before the next start.
func (b *Backoff) Crashed(cause string, ranFor time.Duration) time.Duration {
	if b.record.wasReplaced() {
		return 0
	}
	if ranFor >= steadyAfter {
		b.crashes.InARow = 0
	}
	delay := min(firstDelay<<min(b.crashes.InARow, 16), longestDelay)
	b.crashes.Total++
	b.crashes.InARow++
	b.crashes.Cause = cause
	fmt.Fprintf(os.Stderr, "%s %s ended (%s); starting it again in %s\n", time.Now().Format(time.RFC3339), b.record.Name, cause, delay)
	if err := disk.WriteJSON(b.record.crashesFile(), b.crashes); err != nil {
		fmt.Fprintln(os.Stderr, err) // A full disk must not stop the restart.
	}
	return delay
}

// Status describes a program that has been started. Its PID is 0 while it is down.
type Status struct {
	Name     string `json:"name"`
	PID      int    `json:"pid"`
	Restarts int    `json:"restarts"`
	LastExit string `json:"lastExit,omitempty"`
}

// StatusOf leaves out the programs that never were started.
func StatusOf(programs ...Record) []Status {
	var statuses []Status
	for _, program := range programs {
		if crashes := program.Crashes(); crashes.Total > 0 || !program.Started().IsZero() {
			pid, _ := program.PID()
			statuses = append(statuses, Status{Name: program.Name, PID: pid, Restarts: crashes.Total, LastExit: crashes.Cause})
		}
	}
	return statuses
}
