// Package vitals is what a node's agent notes in its Node about the things that run out:
// room on disk, room in etcd, and its certificates' time. Whoever may read nodes can so watch them.
package vitals

import (
	"encoding/json"
	"slices"
	"time"
)

const (
	// Annotation holds a node's Report, as JSON.
	Annotation = "raftup.dev/vitals"
	// Format is the version of Report.
	Format = 1
	// MaxDisks is the most disks of one Report.
	MaxDisks = 32

	// refreshInterval is that of a kubelet's own status, since each write goes to all who watch nodes.
	refreshInterval = 5 * time.Minute
	// lifetime outlasts one refresh that fails.
	lifetime = 2*refreshInterval + time.Minute
)

// Report is one measurement. What could not be measured is left out.
type Report struct {
	FormatVersion int       `json:"formatVersion"`
	Measured      time.Time `json:"measured"`
	Disks         []Disk    `json:"disks,omitempty"`
	// Etcd is the node's own member, against its quota.
	Etcd               Room      `json:"etcd,omitzero"`
	CertificatesExpire time.Time `json:"certificatesExpire,omitzero"`
	// BackedUp is the time of the daily backup that a machine among the control planes made last.
	BackedUp time.Time `json:"backedUp,omitzero"`
}

// Disk is a filesystem, named by the first of the node's folders that is on it.
type Disk struct {
	Path string `json:"path"`
	Room
}

// Room is how much of a limit is taken.
type Room struct {
	UsedBytes  int64 `json:"usedBytes"`
	LimitBytes int64 `json:"limitBytes"`
}

// Parse reads an Annotation's value. It returns nil for none, for a damaged one and for a newer format.
func Parse(text string) *Report {
	var report Report
	if json.Unmarshal([]byte(text), &report) != nil || report.FormatVersion != Format || len(report.Disks) > MaxDisks {
		return nil
	}
	return &report
}

// Current reports whether the figures can still be believed. Those of a clock that is far ahead cannot.
func (r *Report) Current(now time.Time) bool { return now.Sub(r.Measured).Abs() <= lifetime }

// Outdates reports whether it is worth writing in place of an earlier one.
func (r *Report) Outdates(earlier *Report) bool {
	sameDisk := func(a, b Disk) bool { return a.Path == b.Path && a.near(b.Room) }
	return r.Measured.Sub(earlier.Measured).Abs() >= refreshInterval || !r.CertificatesExpire.Equal(earlier.CertificatesExpire) ||
		!r.Etcd.near(earlier.Etcd) || !slices.EqualFunc(r.Disks, earlier.Disks, sameDisk)
}

// near holds within a hundredth of the limit.
func (r Room) near(other Room) bool {
	apart := func(a, b int64) int64 { return max(a-b, b-a) }
	return max(apart(r.UsedBytes, other.UsedBytes), apart(r.LimitBytes, other.LimitBytes)) <= r.LimitBytes/100
}
