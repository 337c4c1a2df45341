package cli

import (
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
)

func TestWhyWrapsAndCutsNothing(t *testing.T) {
	long := strings.Repeat("word ", 100)
	step := why.Step{Change: history.Change{Object: state.Ref{Kind: state.KindPod, Namespace: "ml", Name: "train-0"}}, Text: long}
	answer := &why.Answer{
		Verdict: why.Verdict{Summary: long, Next: long}, Runs: []why.Run{{Number: 1, Summary: long}}, Timeline: []why.Step{step}, Context: []why.Step{step},
		Silent: []history.Silence{{Source: state.KindJob, Since: time.Date(2030, 1, 2, 3, 4, 5, 0, time.Local), Failure: "no answer"}},
	}
	for _, width := range []int{0, 50, 80, 120} {
		var out strings.Builder
		writer := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
		printAnswer(&table{writer}, answer, width)
		if err := writer.Flush(); err != nil {
			t.Fatal(err)
		}
		flowed := strings.Join(strings.Fields(out.String()), " ")
		if strings.Count(flowed, "word") != 500 || !strings.Contains(flowed, "Slurm has been silent since 2030-01-02 03:04:05") {
			t.Errorf("at width %d, something is missing:\n%s", width, &out)
		}
		for line := range strings.SplitSeq(out.String(), "\n") {
			if width > 0 && len(line) > width {
				t.Errorf("wider than %d: %q", width, line)
			}
		}
	}
}
