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

	"raftup.dev/raftup/internal/state/kubebuild"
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
	if *rack {
		name += "-rack"
	} else if *harness.Rootless {
		name += "-rootless"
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
	name, specs := "sample", strings.Split(strings.TrimSpace(string(list)), "\n")
	if *other != "" {
		name, specs = name+"-"+*other, withoutLater(t, specs, kubebuild.Minor(*other))
	}
	selection{name, specs, standin.Basic()}.run(t)
}

// publishedSpec is an entry of upstream's list of conformance specs.
type publishedSpec struct {
	Codename string
	// Release begins with the first that has to pass it.
	Release string
}

func publishedSpecs(t *testing.T) (published []publishedSpec) {
	list := harness.Run(upstreamCommand("e2e.test", "-list-conformance-tests")).OK(t)
	harness.Must(t, yaml.Unmarshal([]byte(list), &published))
	return published
}

// withoutLater drops the specs that upstream asks only of versions after 1.minor.
func withoutLater(t *testing.T, specs []string, minor uint) []string {
	tags := regexp.MustCompile(`\[[^]]*\]|\s`)
	for _, published := range publishedSpecs(t) {
		if first, _, _ := strings.Cut(published.Release, ","); kubebuild.Minor(first) > minor {
			later := tags.ReplaceAllString(published.Codename, "")
			specs = slices.DeleteFunc(specs, func(spec string) bool { return tags.ReplaceAllString(spec, "") == later })
		}
	}
	return specs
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
	specs, published := listSpecs(t, `\[Conformance\]`), publishedSpecs(t)
	if len(specs) != len(published) {
		t.Fatalf("the suite lists %d conformance specs, but upstream publishes %d", len(specs), len(published))
	}
	return specs
}
