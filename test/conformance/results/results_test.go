package results

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2/reporters"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// twoRuns resumes once from a file, and returns the specs too.
func twoRuns(t *testing.T) (*Results, []string) {
	path := filepath.Join(t.TempDir(), "results.json")
	first, err := Load(path)
	must(t, err)
	first.Begin(time.Now(), "old")
	first.Record("steady", Outcome{Passed: true})
	first.Record("flaky", Outcome{Failure: "too slow"})
	first.Record("broken", Outcome{Failure: "wrong"})
	must(t, first.Save(path))
	second, err := Load(path)
	must(t, err)
	second.Begin(time.Now(), "new")
	second.Record("flaky", Outcome{Passed: true})
	second.Record("broken", Outcome{Failure: "<still> \x00 wrong"})
	return second, []string{"steady", "flaky", "broken", "unreached"}
}

func TestOnlyPassedSpecsAreLeftOutOfAResumedRun(t *testing.T) {
	results, specs := twoRuns(t)
	if got := results.Remaining(specs); !slices.Equal(got, []string{"broken", "unreached"}) {
		t.Errorf("got %q", got)
	}
}

func TestSummaryHidesNoRetry(t *testing.T) {
	results, specs := twoRuns(t)
	for _, want := range []string{"2 of 4 specs passed", "old, finished 3", "new, finished 2", "Passed at attempt 2: flaky", "Failed: broken", "Not run: unreached"} {
		if got := results.Summary(specs); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestJUnitHoldsEverySpec(t *testing.T) {
	results, specs := twoRuns(t)
	data, err := results.JUnit("all", specs)
	must(t, err)
	var report reporters.JUnitTestSuites
	must(t, xml.Unmarshal(data, &report))
	tests := report.TestSuites[0].TestCases
	if report.Tests != 4 || report.Failures != 1 || report.Errors != 1 || len(tests) != 4 || tests[1].Failure != nil ||
		!strings.Contains(tests[1].SystemErr, "too slow") || !strings.Contains(tests[2].Failure.Message, "<still>") || tests[3].Error == nil {
		t.Errorf("got %s", data)
	}
}

func TestUnreadableResultsAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.json")
	for _, content := range []string{"", "{", "null", `{"version": 2}`} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestShardsHoldEachSpecOnce(t *testing.T) {
	specs := strings.Fields("g c a e b f d")
	for of := 1; of <= len(specs)+1; of++ {
		var all []string
		for number := 1; number <= of; number++ {
			all = append(all, (&Shard{number, of}).Pick(specs)...)
		}
		if slices.Sort(all); strings.Join(all, "") != "abcdefg" {
			t.Errorf("%d shards hold %q", of, all)
		}
	}
}

func TestShardFlag(t *testing.T) {
	var shard Shard
	if err := shard.Set("2/4"); err != nil || shard != (Shard{2, 4}) {
		t.Errorf("got %v, %v", shard, err)
	}
	for _, text := range []string{"", "2", "0/4", "5/4", "-1/-1", "1/0", "1/2/3", "a/b"} {
		if shard.Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
