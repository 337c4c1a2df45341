package bench

import (
	"path/filepath"
	"testing"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/test/harness"
)

// contender is an executable in bin, and who runs it. With no account, that is root.
type contender struct {
	executable string
	account    *harness.Account
}

var (
	// earlier cannot run without root.
	earlier     = contender{executable: "compat/7dfede7/bin/raftup"}
	todayAsRoot = contender{executable: "raftup"}
	today       = contender{executable: "raftup", account: &harness.Developer}
)

// do has the harness use the contender for some work, and then cleans up after that.
func (c contender) do(b *testing.B, work func(scope testing.TB)) {
	executable, caller, state := harness.ExecutableName, harness.Caller, harness.Home()
	defer func() {
		harness.ExecutableName, harness.Caller = executable, caller
		b.Setenv(home.Variable, string(state))
	}()
	harness.ExecutableName, harness.Caller = c.executable, c.account
	if c.account == nil {
		b.Setenv(home.Variable, filepath.Join(harness.Scratch(), "homes", c.executable))
	} else {
		b.Setenv(home.Variable, string(c.account.State()))
	}
	scope := &cleanups{TB: b}
	defer scope.run()
	if !stored[c] {
		// The first create copies the executable.
		harness.Create(scope)
		scope.run()
		stored[c] = true
	}
	work(scope)
}

var stored = map[contender]bool{}

// inTurn measures release 0.1.0 and another contender in alternating order, so that a machine
// whose speed drifts affects both alike. It fills each row with the medians of one of the figures.
func inTurn(b *testing.B, other contender, measure func(scope testing.TB, c contender) []float64, rows ...row) []row {
	figures := map[contender][][]float64{earlier: make([][]float64, len(rows)), other: make([][]float64, len(rows))}
	for round := range runs {
		for turn := range 2 {
			c := []contender{earlier, other}[(round+turn)%2]
			c.do(b, func(scope testing.TB) {
				for i, figure := range measure(scope, c) {
					figures[c][i] = append(figures[c][i], figure)
				}
			})
		}
	}
	for i := range rows {
		b.Logf("%s: %.3g for 0.1.0, and %.3g today", rows[i].title, figures[earlier][i], figures[other][i])
		rows[i].earlier, rows[i].today = median(figures[earlier][i]), median(figures[other][i])
	}
	return rows
}
