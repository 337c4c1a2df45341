package history

import (
	"cmp"
	"database/sql"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/monitor/state"
)

// Change is a fact that became true.
type Change struct {
	Object state.Ref `json:"object"`
	state.Fact
	// Noticed is set when Time is only when the monitor saw it.
	Noticed bool `json:"noticed,omitempty"`
	// Sequence orders the changes of one second.
	Sequence int64 `json:"-"`
}

// Changes lists, in order, the last changes of one object within a span.
func (v *View) Changes(of state.Ref, within Span, limit int) []Change {
	return v.changes(`subject = ? AND time BETWEEN ? AND ?`, subject(of), within.Since.Unix(), within.Until.Unix(), limit)
}

// ChangesOn is Changes for one topic and, unless it is empty, one part.
func (v *View) ChangesOn(of state.Ref, topic state.Topic, part string, within Span, limit int) []Change {
	return v.changes(`subject = ? AND topic = ? AND ? IN ('', part) AND time BETWEEN ? AND ?`,
		subject(of), topic, part, within.Since.Unix(), within.Until.Unix(), limit)
}

const selectChanges = `SELECT id, time, subject, namespace, name, topic, part, state, reason, message, exit_code, noticed `

func (v *View) changes(condition string, args ...any) []Change {
	changes := query(v, scanChange, selectChanges+`FROM changes INDEXED BY changes_by_subject WHERE `+condition+` ORDER BY time DESC, id DESC LIMIT ?`, args...)
	slices.Reverse(changes)
	return changes
}

// ChangeSelection chooses among the changes of a few objects. Its other fields are like those of a Selection.
type ChangeSelection struct {
	Of            []state.Ref
	Words         []string
	Topic         state.Topic
	Descending    bool
	Offset, Limit int
}

// FindChanges lists the changes that a selection chooses, by their time.
func (v *View) FindChanges(s ChangeSelection) []Change {
	from, args := s.from()
	order := ` ORDER BY time, id`
	if s.Descending {
		order = ` ORDER BY time DESC, id DESC`
	}
	return query(v, scanChange, selectChanges+from+order+` LIMIT ? OFFSET ?`, append(args, cmp.Or(s.Limit, -1), s.Offset)...)
}

// CountChanges counts them by their topic.
func (v *View) CountChanges(s ChangeSelection) Tally {
	from, args := s.from()
	return v.tally(`SELECT topic, count(*) `+from+` GROUP BY topic`, args...)
}

func (s ChangeSelection) from() (clause string, args []any) {
	var subjects []string
	for _, ref := range s.Of {
		subjects = append(subjects, subject(ref))
	}
	clause, args = `FROM changes INDEXED BY changes_by_subject WHERE subject IN (SELECT value FROM json_each(?)) AND ? IN ('', topic)`, []any{jsonList(subjects), s.Topic}
	for _, word := range s.Words {
		clause, args = clause+` AND instr(lower(concat_ws(' ', topic, part, state, reason, message, nullif(exit_code, 0))), lower(?))`, append(args, word)
	}
	return clause, args
}

func scanChange(rows *sql.Rows) (c Change, err error) {
	var seconds int64
	var subject string
	err = rows.Scan(&c.Sequence, &seconds, &subject, &c.Object.Namespace, &c.Object.Name,
		&c.Topic, &c.Part, &c.State, &c.Reason, &c.Message, &c.ExitCode, &c.Noticed)
	kind, key, _ := strings.Cut(subject, "/")
	c.Time, c.Object.Kind, c.Object.Key = fromUnix(seconds), state.Kind(kind), key
	return c, err
}
