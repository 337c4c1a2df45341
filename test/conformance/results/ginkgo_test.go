package results

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
)

// runSuite is a suite whose specs end in every way, and of which only the first passes.
func runSuite(t *testing.T) {
	ginkgo.Describe("[sig]", ginkgo.Label("label"), func() {
		ginkgo.It("passes [Tag]", func() { ginkgo.GinkgoWriter.Println("[sig] is left out") })
		ginkgo.It("fails", func() { ginkgo.Fail("no") })
		ginkgo.It("panics", func() { panic("no") })
		ginkgo.It("skips itself", func() { ginkgo.Skip("no") })
		ginkgo.It("hangs", ginkgo.SpecTimeout(time.Millisecond), func(ctx ginkgo.SpecContext) { <-ctx.Done() })
		ginkgo.It("leaves a mess", func() { ginkgo.DeferCleanup(func() { ginkgo.Fail("no") }) })
		ginkgo.Context("unprepared", func() {
			ginkgo.BeforeEach(func() { ginkgo.Fail("no") })
			ginkgo.It("never starts", func() {})
		})
		ginkgo.It("is left out", func() {})
	})
	ginkgo.RunSpecs(t, "suite")
}

func TestOutcomesAreReadFromGinkgo(t *testing.T) {
	const innerVariable = "RAFTUP_TEST_INNER_SUITE"
	if os.Getenv(innerVariable) != "" {
		runSuite(t)
		return
	}
	want := map[string]bool{
		"[sig] passes [Tag]": true, "[sig] fails": false, "[sig] panics": false, "[sig] skips itself": false,
		"[sig] hangs": false, "[sig] leaves a mess": false, "[sig] unprepared never starts": false,
	}
	specs := append(slices.Collect(maps.Keys(want)), "[sig] is left out")
	for _, procs := range []string{"--procs=1", "--procs=2"} {
		dir := t.TempDir()
		suite := exec.Command("../../../bin/ginkgo", "-v", "--no-color", "--silence-skips", procs, "--skip=left out",
			"--output-dir="+dir, "--json-report=report.json", os.Args[0], "--", "-test.run="+t.Name())
		suite.Env = append(suite.Environ(), innerVariable+"=1")
		output, _ := suite.CombinedOutput() // It fails, as its specs do.

		// Skips are silenced, so only the report has them.
		followed, reported := map[string]bool{"[sig] skips itself": false}, map[string]bool{}
		must(t, Follow(bytes.NewReader(output), specs, func(spec string, outcome Outcome) { followed[spec] = outcome.Passed }))
		outcomes, err := ReadReport(filepath.Join(dir, "report.json"), specs)
		for spec, outcome := range outcomes {
			reported[spec] = outcome.Passed
		}
		if err != nil || !maps.Equal(followed, want) || !maps.Equal(reported, want) {
			t.Errorf("%s: followed %v\nreported %v, %v\nfrom:\n%s", procs, followed, reported, err, output)
		}
	}
}
