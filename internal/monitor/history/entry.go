package history

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// Entry is something that a monitor learned.
type Entry interface{ apply(*batch) error }

// Seen is an object's present state.
type Seen struct {
	At     time.Time
	Object state.Object
}

// Removed is an object that is gone.
type Removed struct {
	At  time.Time
	Ref state.Ref
	How state.Removal
}

// Census lists the keys of all objects of a kind. Any other went away unseen.
type Census struct {
	At   time.Time
	Kind state.Kind
	Keys map[string]bool
	How  state.Removal
}

// Watching says whether the monitor could see the cluster at a moment.
type Watching struct {
	At        time.Time
	Connected bool
}

// SlurmRead says that all jobs that ended before a moment have been reported.
type SlurmRead struct{ At time.Time }

const hashSize = 8

func (s Seen) apply(b *batch) error {
	if job, isJob := s.Object.(*state.Job); isJob {
		reconciled, err := b.reconcile(job, s.At)
		if reconciled == nil || err != nil {
			return err
		}
		s.Object = reconciled
	}
	ref := s.Object.Ref()
	encoded, err := json.Marshal(s.Object)
	if err != nil {
		return err
	}
	var known []byte
	var unchanged bool
	err = b.scan(`SELECT facts, gone = 0 AND state = ? FROM objects WHERE subject = ?`, []any{string(encoded), subject(ref)}, &known, &unchanged)
	if unchanged || err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	about := ref
	if event, isEvent := s.Object.(*state.Event); isEvent {
		about = event.About
	}
	news, hashes := newFacts(s.Object.Facts(), known)
	for _, fact := range news {
		if err := b.record(about, fact, s.At); err != nil {
			return err
		}
	}
	for _, to := range slices.DeleteFunc(links(s.Object), func(to string) bool { return to == "" }) {
		if err := b.exec(`INSERT OR IGNORE INTO links VALUES (?, ?)`, subject(ref), to); err != nil {
			return err
		}
	}
	return b.exec(`INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?, 0, ?, ?)`,
		subject(ref), ref.Kind, ref.Name, s.At.Unix(), hashes, string(encoded))
}

// newFacts returns the facts whose hashes are not known, and the hashes of all.
func newFacts(facts []state.Fact, known []byte) (news []state.Fact, hashes []byte) {
	holds := func(list, hash []byte) bool {
		for other := range slices.Chunk(list, hashSize) {
			if bytes.Equal(other, hash) {
				return true
			}
		}
		return false
	}
	for _, fact := range facts {
		sum := sha256.Sum256([]byte(fact.Fingerprint()))
		if hash := sum[:hashSize]; !holds(hashes, hash) {
			hashes = append(hashes, hash...)
			if !holds(known, hash) {
				news = append(news, fact)
			}
		}
	}
	if slices.ContainsFunc(news, func(fact state.Fact) bool { return !fact.Implied }) {
		news = slices.DeleteFunc(news, func(fact state.Fact) bool { return fact.Implied })
	}
	return news, hashes
}

// SlurmdOf is the link to the pods that run a Slurm node's slurmd.
func SlurmdOf(slurmNode string) string { return "slurmd of " + slurmNode }

// SlurmdOn is the link to the pods that run a slurmd on a Kubernetes node.
func SlurmdOn(node string) string { return "slurmd on " + node }

func links(object state.Object) []string {
	switch object := object.(type) {
	case *state.Pod:
		if object.SlurmNode != "" {
			return []string{object.JobID, SlurmdOf(object.SlurmNode), SlurmdOn(object.Node)}
		}
		return []string{object.JobID}
	case *state.Job:
		return []string{slurm.ParentID(object.ID)}
	case *state.Node:
		return []string{object.SlurmName}
	}
	return nil
}

func (r Removed) apply(b *batch) error {
	ref := r.Ref
	var jobState slurm.JobState
	err := b.scan(`SELECT name, coalesce(state ->> 'namespace', ''), coalesce(state ->> 'state', '') FROM objects WHERE subject = ? AND gone = 0`,
		[]any{subject(ref)}, &ref.Name, &ref.Namespace, &jobState)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	// That an event expires, or that Slurm forgets a finished job, is no news.
	if expired := ref.Kind == state.KindEvent || ref.Kind == state.KindJob && jobState.Ended(); !expired {
		if err := b.record(ref, state.Fact{Topic: state.TopicLife, State: string(r.How)}, r.At); err != nil {
			return err
		}
	}
	// A Slurm node has no time of creation to tell that it came back, so its state must be news then.
	return b.exec(`UPDATE objects SET gone = 1, updated = ?, facts = iif(kind = ?, x'', facts) WHERE subject = ?`,
		r.At.Unix(), state.KindSlurmNode, subject(r.Ref))
}

func (c Census) apply(b *batch) error {
	keys, err := collect(b.tx, scanText,
		`SELECT substr(subject, length(kind) + 2) FROM objects INDEXED BY objects_by_age WHERE kind = ? AND gone = 0`, c.Kind)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if c.Keys[key] {
			continue
		}
		if err := (Removed{At: c.At, Ref: state.Ref{Kind: c.Kind, Key: key}, How: c.How}).apply(b); err != nil {
			return err
		}
	}
	return nil
}

// longestSilence is the longest pause between two Watching entries that is not a gap, such as a laptop's sleep.
const longestSilence = time.Minute

func (w Watching) apply(b *batch) error {
	if !w.Connected {
		b.span = 0
		return nil
	}
	err := b.scan(`UPDATE coverage SET until = ? WHERE rowid = ? AND until >= ? RETURNING rowid`,
		[]any{w.At.Unix(), b.span, w.At.Add(-longestSilence).Unix()}, &b.span)
	if errors.Is(err, sql.ErrNoRows) {
		return b.scan(`INSERT INTO coverage VALUES (?, ?) RETURNING rowid`, []any{w.At.Unix(), w.At.Unix()}, &b.span)
	}
	return err
}

func (s SlurmRead) apply(b *batch) error {
	return b.exec(`UPDATE origin SET slurm_seen = ?`, s.At.Unix())
}

func subject(ref state.Ref) string { return string(ref.Kind) + "/" + ref.Key }

// batch is a transaction that prepares each statement once.
type batch struct {
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	span       int64
}

func (b *batch) record(about state.Ref, fact state.Fact, now time.Time) error {
	noticed := fact.Time.IsZero()
	if noticed {
		fact.Time = now
	}
	return b.exec(`INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, fact.Time.Unix(), subject(about),
		about.Namespace, about.Name, fact.Topic, fact.Part, fact.State, fact.Reason, fact.Message, fact.ExitCode, noticed)
}

func (b *batch) prepare(query string) (statement *sql.Stmt, err error) {
	if statement = b.statements[query]; statement == nil {
		statement, err = b.tx.Prepare(query)
		b.statements[query] = statement
	}
	return statement, err
}

func (b *batch) exec(query string, args ...any) error {
	statement, err := b.prepare(query)
	if err == nil {
		_, err = statement.Exec(args...)
	}
	return err
}

func (b *batch) scan(query string, args []any, into ...any) error {
	statement, err := b.prepare(query)
	if err != nil {
		return err
	}
	return statement.QueryRow(args...).Scan(into...)
}
