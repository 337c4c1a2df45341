package slurm

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// follow reads a ledger every 10 s, as a monitor does.
func follow(ledger *Ledger, duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(10 * time.Second) {
		if ledger.Due(true) {
			_, _ = ledger.Read(context.Background())
		}
	}
}

func TestLedgerReadsInSlicesWithoutGaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		covered, refusals := time.Now().Add(-3*24*time.Hour), 0
		ledger := NewLedger(func(_ context.Context, since, until time.Time) (none Listing[*Job], _ error) {
			if until.Sub(since) > time.Hour {
				refusals++
				return none, ErrTooWide
			}
			if since.After(covered) {
				t.Errorf("nothing was asked from %s to %s", covered, since)
			}
			covered = until
			return none, nil
		}, covered)
		follow(ledger, 5*time.Minute)
		if behind := time.Since(ledger.Through); behind > time.Minute || !covered.Equal(ledger.Through) || refusals > 5 {
			t.Errorf("it is %s behind, after %d refusals", behind, refusals)
		}
	})
}

func TestLedgerBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopped, calls := time.Now(), 0
		for _, failure := range []error{errors.New("connection refused"), ErrTooWide} {
			calls = 0
			ledger := NewLedger(func(context.Context, time.Time, time.Time) (none Listing[*Job], _ error) {
				calls++
				return none, failure
			}, stopped)
			follow(ledger, time.Hour)
			if calls > 20 || !ledger.Through.Equal(stopped) {
				t.Errorf("%v: it asked %d times in an hour, and got to %s", failure, calls, ledger.Through)
			}
			failure = nil
			if follow(ledger, time.Hour); time.Since(ledger.Through) > time.Minute {
				t.Errorf("it stays at %s", ledger.Through)
			}
		}
	})
}

func TestWhichSacctFoldsExitCodes(t *testing.T) {
	for version, want := range map[string]bool{"slurm-wlm 22.05.8\n": true, "slurm 25.05.3": true, "slurm 25.11.0": false, "slurm 26.05.1": false, "": true} {
		if foldsExitCodes(version) != want {
			t.Errorf("%q is not %v", version, want)
		}
	}
}

func TestARequeuedTaskStaysApartFromThoseThatNeverRan(t *testing.T) {
	jobs := []*Job{{RawID: "21", ID: "20_1"}, {RawID: "30", ID: "30"}}
	tasks := []string{"2", "4", "5", "6", "10", "20", "30", "31"}
	for _, task := range tasks {
		jobs = append(jobs, &Job{RawID: "20", ID: "20_" + task})
	}
	folded := foldWaitingTasks(jobs)
	if want := []*Job{{RawID: "21", ID: "20_1"}, {RawID: "30", ID: "30"}, {RawID: "20", ID: "20_[2,4-6,10-30:10,31]"}}; !reflect.DeepEqual(folded, want) {
		t.Fatalf("got %d jobs, the last %+v", len(folded), folded[len(folded)-1])
	}
	if slices.ContainsFunc(tasks, func(task string) bool { return !folded[2].Is("20_" + task) }) || folded[2].Is("20_1") {
		t.Errorf("%s is not just the tasks %s", folded[2].ID, tasks)
	}
}
