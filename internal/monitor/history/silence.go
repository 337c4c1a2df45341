package history

import (
	"database/sql"
	"slices"
	"time"

	"raftup.dev/raftup/internal/monitor/state"
)

// A release that does not know this table leaves it alone, so it needs no new schemaVersion.
const sourcesSchema = `CREATE TABLE IF NOT EXISTS sources (
	kind     TEXT PRIMARY KEY,
	reported INTEGER NOT NULL, -- when the monitor last said how it is doing
	heard    INTEGER NOT NULL, -- when it last answered, or 0
	failure  TEXT NOT NULL
) WITHOUT ROWID;`

// Heard says how the source of one kind is doing. A monitor repeats it for
// each of its sources as often as Watching, whether or not they answer.
type Heard struct {
	At     time.Time
	Source state.Kind
	// Failure is empty if the source answers.
	Failure string
}

func (h Heard) apply(b *batch) error {
	return b.exec(`INSERT INTO sources VALUES (?1, ?2, iif(?3 = '', ?2, 0), ?3)
		ON CONFLICT DO UPDATE SET reported = ?2, heard = iif(?3 = '', ?2, heard), failure = ?3`, h.Source, h.At.Unix(), h.Failure)
}

// Silence is a source whose data may be out of date.
type Silence struct {
	Source state.Kind `json:"source"`
	// Since is when it was last heard, or zero if it never was.
	Since time.Time `json:"since,omitzero"`
	// Failure says why.
	Failure string `json:"failure"`
}

// The failures that are not a source's own.
const (
	MonitorStopped = "no monitor is running"
	NotAsked       = "the monitor does not ask it"
)

// Silences lists the sources that are silent now.
func (v *View) Silences() (silences []Silence) {
	var watched, reported time.Time
	if coverage := v.Coverage(); len(coverage) > 0 {
		watched = coverage[len(coverage)-1].Until
	}
	reports := v.reports()
	for _, report := range reports {
		reported = latest(reported, report.at)
	}
	// A monitor that makes no reports has run since.
	if watched.Sub(reported) > longestSilence {
		reports = nil
	}
	lastSign := latest(watched, reported)
	stopped := !lastSign.IsZero() && v.now.Sub(lastSign) > longestSilence
	for _, kind := range []state.Kind{state.KindPod, state.KindNode, state.KindVolume, state.KindEvent, state.KindJob, state.KindSlurmNode} {
		index := slices.IndexFunc(reports, func(r report) bool { return r.Source == kind })
		switch {
		case index < 0:
			if stopped && v.has(kind) {
				silences = append(silences, Silence{kind, lastSign, MonitorStopped})
			}
		case stopped:
			silences = append(silences, Silence{kind, reports[index].Since, MonitorStopped})
		case reported.Sub(reports[index].at) > longestSilence:
			silences = append(silences, Silence{kind, reports[index].Since, NotAsked})
		case reports[index].Failure != "":
			silences = append(silences, reports[index].Silence)
		}
	}
	return silences
}

type report struct {
	Silence
	at time.Time
}

func (v *View) reports() []report {
	if len(query(v, scanText, `SELECT name FROM main.sqlite_schema WHERE name = 'sources'`)) == 0 {
		return nil
	}
	return query(v, func(rows *sql.Rows) (r report, err error) {
		var reported, heard int64
		err = rows.Scan(&r.Source, &reported, &heard, &r.Failure)
		r.at, r.Since = fromUnix(reported), fromUnix(heard)
		return r, err
	}, `SELECT kind, reported, heard, failure FROM sources`)
}

// has reports whether there is a source of this kind at all. Every cluster has Kubernetes' kinds.
func (v *View) has(kind state.Kind) bool {
	return kind != state.KindJob && kind != state.KindSlurmNode ||
		len(query(v, scanText, `SELECT kind FROM objects INDEXED BY objects_by_name WHERE kind IN (?, ?) LIMIT 1`, state.KindJob, state.KindSlurmNode)) > 0
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
