package sink

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzConfig wants no setting that a sink cannot work with.
func FuzzConfig(f *testing.F) {
	fuzz.Check(f, 2000, []string{
		"file_path=a.csv\nmax_size=100Mi\nmax_files=5\nformat=json", "file_path=a\nbuffer=1e6\notel_timeout=1.5d\nlisten=:9464", "file_path=a\nmax_size=500KB\notel_timeout=30",
	}, func(t *testing.T, options string) {
		c, err := ParseConfig(Names, strings.Split(options, "\n"))
		if err == nil && (c.BufferBytes <= 0 || c.File.Path == "" || c.File.MaxBytes <= 0 || c.File.Keep < 1 || c.OTLP.Timeout <= 0 || c.Listen == "") {
			t.Fatalf("accepted %+v, %+v and %+v", c, c.File, c.OTLP)
		}
	})
}

// FuzzRow wants a pod's message to stay one harmless value on one line, in both formats.
func FuzzRow(f *testing.F) {
	fuzz.Check(f, 500, []string{"out of memory", "=1+1,\"a\"\n"}, func(t *testing.T, message string) {
		chunks, err := row.Encode(slices.Values([]row.Payload{{Pod: &row.Pod{Message: message}}}), 0)
		if err != nil {
			t.Fatal(err)
		}
		for payload, err := range chunks[0].Decode() {
			if err != nil || payload.Pod.Message != string([]rune(message)) {
				t.Fatalf("JSON has %s (%v)", chunks[0].Lines, err)
			}
		}
		line, _ := csvRecords(chunks[0])
		records, err := csv.NewReader(bytes.NewReader(append(csvHeader(), line...))).ReadAll()
		if both := string(chunks[0].Lines) + string(line); err != nil || len(records) != 2 || strings.Count(both, "\n") != 2 || fuzz.Steers(both) {
			t.Fatalf("got %q (%v)", both, err)
		}
		if slices.ContainsFunc(records[1], func(cell string) bool { return strings.IndexAny(cell, "=+-@") == 0 }) {
			t.Fatalf("%q has a formula", line)
		}
	})
}

func FuzzSize(f *testing.F) {
	fuzz.Check(f, 1000, []string{"500KB", "64Mi", "1e6", "1.5G"}, func(t *testing.T, input string) {
		size, err := ParseSize(input)
		if again, _ := ParseSize(strconv.Itoa(size)); err == nil && (size < 0 || again != size) {
			t.Fatalf("%d reads as %d", size, again)
		}
	})
}

func FuzzDuration(f *testing.F) {
	fuzz.Check(f, 1000, []string{"30", "1.5d", "1h30m", "36500d"}, func(t *testing.T, input string) {
		duration, err := ParseDuration(input)
		if again, _ := ParseDuration(duration.String()); err == nil && (duration <= 0 || again != duration) {
			t.Fatalf("%s reads as %s", duration, again)
		}
	})
}
