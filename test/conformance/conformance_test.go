package conformance

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"raftup.dev/raftup/test/conformance/results"
	"raftup.dev/raftup/test/conformance/standin"
	"raftup.dev/raftup/test/harness"
)

var shard = results.Shard{Number: 1, Of: 1}

func init() { flag.Var(&shard, "shard", "run one part of the conformance specs, such as 2/4") }

// TestConformance runs every conformance spec, or those that the flags select.
func TestConformance(t *testing.T) {
	name, specs := "all", conformanceSpecs(t)
	if *focus != "" {
		wanted, err := regexp.Compile(*focus)
		harness.Must(t, err)
		name, specs = "focus", slices.DeleteFunc(specs, func(spec string) bool { return !wanted.MatchString(spec) })
	}
	if shard.Of > 1 {
		name, specs = fmt.Sprintf("%s-%d-of-%d", name, shard.Number, shard.Of), shard.Pick(specs)
	}
	selection{name, specs, standin.All()}.run(t)
}

// TestSample runs the quick specs that sample.txt names.
func TestSample(t *testing.T) {
	list, err := os.ReadFile("sample.txt")
	harness.Must(t, err)
	selection{"sample", strings.Split(strings.TrimSpace(string(list)), "\n"), standin.Basic()}.run(t)
}

// listSpecs returns the full names of the specs that match a regular expression.
func listSpecs(t *testing.T, pattern string) (specs []string) {
	listing := harness.Run(upstreamCommand("e2e.test", "-list-tests")).OK(t)
	for _, line := range regexp.MustCompile(`(?m)\.go:\d+: (.*`+pattern+`.*)$`).FindAllStringSubmatch(listing, -1) {
		specs = append(specs, line[1])
	}
	return slices.Compact(specs)
}

// conformanceSpecs returns as many as upstream publishes.
func conformanceSpecs(t *testing.T) []string {
	specs := listSpecs(t, `\[Conformance\]`)
	list := harness.Run(upstreamCommand("e2e.test", "-list-conformance-tests")).OK(t)
	var published []yaml.Node
	harness.Must(t, yaml.Unmarshal([]byte(list), &published))
	if len(specs) != len(published) {
		t.Fatalf("the suite lists %d conformance specs, but upstream publishes %d", len(specs), len(published))
	}
	return specs
}
