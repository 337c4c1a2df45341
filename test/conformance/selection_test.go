package conformance

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	upstream "k8s.io/kubernetes/test/utils/image"

	"raftup.dev/raftup/test/conformance/results"
	"raftup.dev/raftup/test/harness"
)

var resume = flag.Bool("resume", false, "run only the conformance specs that have not passed yet")

// selection is a set of specs that has its own files in bin/conformance.
type selection struct {
	name   string
	specs  []string
	images []upstream.ImageID
}

func (s selection) file(suffix string) string { return built("conformance/" + s.name + suffix) }

// run fails the test unless every spec has passed, in this run or in one that it resumes.
func (s selection) run(t *testing.T) {
	if len(s.specs) == 0 {
		t.Fatal("the flags select no spec")
	}
	harness.Must(t, os.MkdirAll(built("conformance"), 0o755))
	if !*resume {
		s.remove(t, ".json", ".log", ".xml")
	}
	s.remove(t, "-support.tar.gz")
	sofar, err := results.Load(s.file(".json"))
	harness.Must(t, err)
	if remaining := sofar.Remaining(s.specs); len(remaining) > 0 {
		sofar.Begin(time.Now(), executableID(t))
		s.attempt(t, remaining, sofar)
	}
	harness.Must(t, s.save(sofar))
	fmt.Printf("%sThe JUnit report is %s, and the suite's output %s.\n", sofar.Summary(s.specs), s.file(".xml"), s.file(".log"))
	if len(sofar.Remaining(s.specs)) > 0 {
		t.Fail()
	}
}

// attempt runs some of the specs once, and saves each outcome as it comes.
func (s selection) attempt(t *testing.T, specs []string, sofar *results.Results) {
	cluster := clusterWith(t, s.images)
	log, err := os.OpenFile(s.file(".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	harness.Must(t, err)
	defer log.Close()
	report := filepath.Join(harness.Scratch(), s.name+"-report.json")
	suite := ginkgo(t, cluster, []string{
		"-v", "--focus=" + anyOf(specs),
		"--output-dir=" + filepath.Dir(report), "--json-report=" + filepath.Base(report),
	}, nil)
	suite.Stdout = nil
	output, err := suite.StdoutPipe()
	harness.Must(t, err)
	suite.Stderr = suite.Stdout
	fmt.Printf("Running %d specs.\n", len(specs))
	harness.Must(t, suite.Start())
	harness.Must(t, results.Follow(io.TeeReader(output, log), specs, func(spec string, outcome results.Outcome) {
		sofar.Record(spec, outcome)
		harness.Must(t, s.save(sofar))
		fmt.Printf("%d/%d %s %s\n", len(s.specs)-len(sofar.Remaining(s.specs)), len(s.specs), cmp.Or(outcome.Failure, "passed"), spec)
	}))
	if err := suite.Wait(); err != nil {
		t.Errorf("the suite failed: %v", err)
		// An ordinary user's raftup could not write there itself.
		harness.Must(t, os.WriteFile(s.file("-support.tar.gz"), []byte(cluster.Raftup("support-bundle", "-").Stdout), 0o644))
	}
	// Ginkgo's own report has the last word, and adds times and causes.
	outcomes, err := results.ReadReport(report, specs)
	harness.Must(t, err)
	for spec, outcome := range outcomes {
		if sofar.Record(spec, outcome); !outcome.Passed {
			t.Logf("%s\n%s", spec, outcome.Failure)
		}
	}
}

func (s selection) save(sofar *results.Results) error {
	junit, err := sofar.JUnit("Kubernetes conformance", s.specs)
	return errors.Join(err, sofar.Save(s.file(".json")), os.WriteFile(s.file(".xml"), junit, 0o644))
}

func (s selection) remove(t *testing.T, suffixes ...string) {
	for _, suffix := range suffixes {
		if err := os.Remove(s.file(suffix)); !errors.Is(err, fs.ErrNotExist) {
			harness.Must(t, err)
		}
	}
}

// anyOf matches exactly these specs. Ginkgo puts the suite's name before each.
func anyOf(specs []string) string {
	var quoted []string
	for _, spec := range slices.Sorted(slices.Values(specs)) {
		quoted = append(quoted, regexp.QuoteMeta(spec))
	}
	return "^Kubernetes e2e suite (" + strings.Join(quoted, "|") + ")$"
}

func executableID(t *testing.T) string {
	executable, err := os.Open(harness.Executable())
	harness.Must(t, err)
	defer executable.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, executable)
	harness.Must(t, err)
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}
