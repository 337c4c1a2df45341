package history

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/monitor/state"
)

// Tie is something that objects belong to for a while.
type Tie string

// JobsOn ties the jobs that ran on a node, by its name in Slurm, in any of their runs.
func JobsOn(slurmNode string) Tie { return Tie("job on " + slurmNode) }

// PodsOn ties the pods of a Kubernetes node, each from its creation until it is gone.
func PodsOn(node string) Tie { return Tie("pod on " + node) }

// VolumesOn ties the claims that were made for a Kubernetes node.
func VolumesOn(node string) Tie { return Tie("volume on " + node) }

// PodsWith ties the pods that name a claim.
func PodsWith(namespace, claim string) Tie { return Tie("pod with " + namespace + "/" + claim) }

// Still is the span of the ties that have not ended.
func Still() Span { return Span{Since: Always().Until, Until: Always().Until} }

// Presence chooses by whether the monitor still sees an object.
type Presence string

// The presences. The zero value is either.
const (
	OnlyPresent Presence = "present"
	OnlyGone    Presence = "gone"
)

// Order is what a list is sorted by.
type Order string

// The orders. Among equals, the one that changed first comes first.
const (
	// ByMoment is by the last change. It is also what the zero value means.
	ByMoment Order = "moment"
	// ByLabel is by name, or by a job's id.
	ByLabel  Order = "label"
	ByOwner  Order = "owner"
	ByStatus Order = "status"
)

// Selection chooses objects of one kind. Each field that is set narrows it.
type Selection struct {
	Tie Tie
	// During keeps those whose Tie held at some time in the span.
	During Span
	// Links keeps those that Linked would give for any of these.
	Links []string
	// Keys keeps those that have one of these keys, unless it is nil.
	Keys []string
	// Words must each occur in the name, id, owner, partition, class or node, whatever their case in ASCII.
	Words []string
	// Owner is a namespace, or a job's user.
	Owner string
	// Statuses are phases, or states of a job.
	Statuses []string
	Presence Presence
	// Since keeps those that last changed at this time or later.
	Since time.Time

	Order      Order
	Descending bool
	// Offset and Limit cut out a page. A Limit of 0 is none.
	Offset, Limit int
}

// Find lists the objects that a selection chooses.
func Find[T state.Object](v *View, s Selection) []Record[T] {
	var example T
	order, direction := cmp.Or(s.Order, ByMoment), " ASC"
	if s.Descending {
		direction = " DESC"
	}
	// These are the first columns of the order's index.
	columns := []string{"moment", "label"}
	switch order {
	case ByLabel:
		slices.Reverse(columns)
	case ByOwner, ByStatus:
		columns = slices.Insert(columns, 0, string(order))
	default:
		order = ByMoment
	}
	sorting := " ORDER BY " + strings.Join(columns, direction+", ") + direction
	from, args := s.from(v, example.Kind(), order)
	return query(v, scanRecord[T](v), `SELECT `+recordColumns+` FROM (SELECT id AS chosen `+from+sorting+` LIMIT ? OFFSET ?)
		CROSS JOIN catalog ON id = chosen CROSS JOIN objects USING (subject)`+sorting, append(args, cmp.Or(s.Limit, -1), s.Offset)...)
}

// Tally is a number of objects for each phase or state, or of changes for each topic.
type Tally map[string]int

// Total adds them up.
func (t Tally) Total() (total int) {
	for _, count := range t {
		total += count
	}
	return total
}

// Count counts all that a selection chooses, on any page.
func Count[T state.Object](v *View, s Selection) Tally {
	var example T
	from, args := s.from(v, example.Kind(), ByStatus)
	return v.tally(`SELECT status, count(*) `+from+` GROUP BY status`, args...)
}

func (v *View) tally(statement string, args ...any) Tally {
	tally := Tally{}
	query(v, func(rows *sql.Rows) (status string, err error) {
		var count int
		err = rows.Scan(&status, &count)
		tally[status] = count
		return status, err
	}, statement, args...)
	return tally
}

// Unsettled lists the objects that exist, but for the jobs and pods that plainly
// run or have succeeded and the claims that are bound.
func Unsettled[T state.Object](v *View) []Record[T] {
	var example T
	v.needCatalog(example.Kind(), Selection{Presence: OnlyPresent})
	return query(v, scanRecord[T](v), `SELECT `+recordColumns+` FROM catalog INDEXED BY catalog_present CROSS JOIN objects USING (subject)
		WHERE catalog.kind = ? AND catalog.gone = 0 AND NOT settled`, example.Kind())
}

// FailedPods lists up to limit pods that have failed since a time, the latest first. They may have restarted or gone since.
func FailedPods(v *View, since time.Time, limit int) []Record[*state.Pod] {
	v.needCatalog(state.KindPod, Selection{Since: since})
	return query(v, scanRecord[*state.Pod](v), `SELECT `+recordColumns+` FROM catalog INDEXED BY catalog_failed CROSS JOIN objects USING (subject)
		WHERE failed >= ? ORDER BY failed DESC LIMIT ?`, since.Unix(), limit)
}

// from begins with whatever leads to the fewest rows, and otherwise reads the index that is in the wanted order.
func (s Selection) from(v *View, kind state.Kind, order Order) (clause string, args []any) {
	v.needCatalog(kind, s)
	var conditions []string
	where := func(condition string, values ...any) {
		conditions, args = append(conditions, condition), append(args, values...)
	}
	source := "catalog INDEXED BY catalog_by_" + string(order)
	where("kind = ?", kind)
	switch s.Presence {
	case OnlyPresent:
		where("gone = 0")
		if order == ByStatus && s.Limit == 0 && len(s.Words) == 0 && s.Owner == "" {
			source = "catalog INDEXED BY catalog_present"
		}
	case OnlyGone:
		where("gone = 1")
	}
	const byID = "catalog NOT INDEXED"
	if s.Tie != "" {
		during := cmp.Or(s.During, Always())
		source = byID
		where("id IN (SELECT id FROM catalog_ties WHERE tie = ? AND until >= ? AND since <= ?)", s.Tie, during.Since.Unix(), during.Until.Unix())
	}
	if s.Links != nil {
		source = byID
		where("id IN (SELECT catalog.id FROM json_each(?) CROSS JOIN links ON link = value CROSS JOIN catalog USING (subject))", jsonList(s.Links))
	}
	if s.Keys != nil {
		source = byID
		where("id IN (SELECT catalog.id FROM json_each(?) CROSS JOIN catalog ON subject = ? || '/' || value)", jsonList(s.Keys), kind)
	}
	if !s.Since.IsZero() {
		where("moment >= ?", s.Since.Unix())
	}
	if s.Owner != "" {
		where("owner = ?", s.Owner)
	}
	if len(s.Statuses) > 0 {
		conditions = append(conditions, "status IN (?"+strings.Repeat(", ?", len(s.Statuses)-1)+")")
		for _, status := range s.Statuses {
			args = append(args, status)
		}
	}
	for _, word := range s.Words {
		where("instr(words, lower(?))", word)
	}
	return "FROM " + source + " WHERE " + strings.Join(conditions, " AND "), args
}

func jsonList(texts []string) string {
	encoded, _ := json.Marshal(texts) // Strings cannot fail.
	return string(encoded)
}
