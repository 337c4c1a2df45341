// Package fuzz gives each fuzz test a quick run on seeded mutations, which
// needs no instrumented build and so can be part of every `go test`.
package fuzz

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
)

// These variables change the quick run's inputs, and multiply their number.
const (
	seedVariable   = "RAFTUP_FUZZ_SEED"
	effortVariable = "RAFTUP_FUZZ_EFFORT"
)

// hangLimit is far above what any input should take, even on a loaded machine.
const hangLimit = time.Minute

// Check tests a property on the examples and on count mutations of them.
// With -fuzz, it leaves the mutating to Go's engine.
func Check(f *testing.F, count int, examples []string, property func(t *testing.T, input string)) {
	for _, example := range examples {
		f.Add(example)
	}
	if flag.Lookup("test.fuzz").Value.String() == "" {
		mutator := mutator{rand.New(rand.NewPCG(setting(f, seedVariable), 0)), examples}
		for range uint64(count) * setting(f, effortVariable) {
			f.Add(mutator.next())
		}
	}
	f.Fuzz(func(t *testing.T, input string) {
		defer time.AfterFunc(hangLimit, func() { panic(fmt.Sprintf("%s hangs on %.5000q", t.Name(), input)) }).Stop()
		returned := false
		defer func() {
			if t.Failed() || !returned {
				t.Logf("the input: %.5000q", input)
			}
		}()
		property(t, input)
		returned = true
	})
}

func setting(f *testing.F, variable string) uint64 {
	text, found := os.LookupEnv(variable)
	if !found {
		return 1
	}
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		f.Fatalf("%s: %v", variable, err)
	}
	return number
}

// Files returns the content of the files that match each pattern, to serve as examples.
func Files(f *testing.F, patterns ...string) (contents []string) {
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			f.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			if err != nil {
				f.Fatal(err)
			}
			contents = append(contents, string(content))
		}
	}
	return contents
}

// Steers reports whether text has a character that a terminal would act on, other than a line's end or a tab.
func Steers(text string) bool {
	return strings.ContainsFunc(text, func(char rune) bool {
		return char != '\n' && char != '\t' && (unicode.IsControl(char) || unicode.Is(unicode.Bidi_Control, char))
	})
}

// Frugal fails the test if work allocates more than limit bytes in all.
func Frugal(t *testing.T, limit uint64, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > limit {
		t.Errorf("allocated %d MiB, and may take %d", allocated>>20, limit>>20)
	}
}
