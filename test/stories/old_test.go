package stories

import (
	"database/sql"
	"regexp"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
	"raftup.dev/raftup/test/stories/tape"
)

// checkAsOldHistory takes out of a history all that release 0.1.0 did not record. An answer may then say less, but nothing wrong.
func checkAsOldHistory(t *testing.T, s story, header tape.Header, path string) {
	forgetNewFields(t, path)
	shallower := []why.Cause{why.Unknown}
	if s.layout == slinky || s.layout == sunk {
		// Without the link to its pod, Slurm's side is all that is known of a node.
		shallower = append(shallower, why.SlurmNodeDown, why.SlurmDrain, why.Requeued, why.None)
	}
	askAll(t, s, header, path, func(_ *history.View, w want, answer *why.Answer) {
		if answer.Cause != w.cause && !slices.Contains(shallower, answer.Cause) || w.despite != nil && strings.Contains(answer.Summary, w.despite.word) {
			t.Errorf("in an old history, why %s gives %s: %s", w.ask, answer.Cause, answer.Summary)
		}
	})
}

func forgetNewFields(t *testing.T, path string) {
	db, err := sql.Open("sqlite", path)
	harness.Must(t, err)
	defer db.Close()
	var objects string
	harness.Must(t, db.QueryRow(`SELECT json_group_object(subject, json(state)) FROM objects`).Scan(&objects))
	newField := regexp.MustCompile(`,"(slurmNode|scheduler|finalizers|sidecar|memoryLimit|otherTags|provisioner|container|dependency|requeues|accounted|exitCodeFolded)":("[^"]*"|\[[^]]*]|\w+)`)
	_, err = db.Exec(`UPDATE objects SET state = (SELECT value FROM json_each(?) WHERE key = subject);
		DELETE FROM links WHERE link LIKE 'slurmd %'; UPDATE changes SET part = '' WHERE topic = 'warning'; DROP TABLE sources`, newField.ReplaceAllString(objects, ""))
	harness.Must(t, err)
}
