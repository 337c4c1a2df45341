package slurm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzHostList wants plain names, which stand for themselves.
func FuzzHostList(f *testing.F) {
	fuzz.Check(f, 1000, []string{"gpu[01-03,07],login", "rack[1-2]n[1-4]", "a,,b[9-11]"}, func(t *testing.T, input string) {
		hosts, err := ExpandHosts(input)
		if err != nil {
			return
		}
		again, err := ExpandHosts(strings.Join(hosts, ","))
		if err != nil || !slices.Equal(again, hosts) || len(hosts) > MaxHosts || slices.Contains(hosts, "") {
			t.Fatalf("%.9q reads as %.9q (%v)", hosts, again, err)
		}
	})
}

func TestHostListTakesLittleMemory(t *testing.T) {
	fuzz.Frugal(t, 200<<20, func() {
		if _, err := ExpandHosts(strings.Repeat("n", 10_000) + "[1-100000]"); err == nil {
			t.Error("names of any length are accepted")
		}
		if hosts, err := ExpandHosts(strings.Repeat("gpu-node,", 20_000)); err != nil || len(hosts) != 20_000 {
			t.Errorf("got %d hosts, %v", len(hosts), err)
		}
	})
}

func FuzzJobID(f *testing.F) {
	fuzz.Check(f, 1000, []string{"4812", "4812_3", "012+1", "12.batch"}, func(t *testing.T, input string) {
		id, err := ParseID(input)
		if again, _ := ParseID(id); err == nil && (again != id || !strings.HasPrefix(id, ParentID(id))) {
			t.Fatalf("%q reads as %q", id, again)
		}
	})
}

const (
	fuzzSeparator = "|RANDOM|"
	queuedStart   = "12|12_[1-9:2%3]|RUNNING|None|ml|gpu|n[1-2]|256|1700000000|1700000001|N/A|n1|0|(null)|"
)

func separated(line string) string { return strings.ReplaceAll(line, "|", fuzzSeparator) }

// FuzzJobName wants a job's name, which any user chooses, to change neither that job's fields nor another job.
func FuzzJobName(f *testing.F) {
	fuzz.Check(f, 1000, []string{"train", "a\n\n13|13|FAILED|\n"}, func(t *testing.T, name string) {
		if strings.Contains(name, "RANDOM") {
			return
		}
		record := func(name string) string { return separated(queuedStart) + name + fuzzSeparator + "\n" }
		listing := parseRecords("squeue", record(name)+record("next"), fuzzSeparator, len(squeueFields), parseQueuedJob)
		if jobs := listing.Items; len(listing.BadLines) > 0 || len(jobs) != 2 || jobs[0].Name != name || jobs[0].State != Running || jobs[1].Name != "next" {
			t.Fatalf("got %+v", listing)
		}
	})
}

// FuzzOutput wants damage to cost no more than its own lines, and whatever is read to fit into the history.
func FuzzOutput(f *testing.F) {
	fuzz.Check(f, 2000, []string{
		queuedStart + "train|\n",
		"13|13+1|CANCELLED by 1000|None|ml|gpu|n1|0:9|1700000000|1700000001|1700000002|a\nb|\n",
		"n1|mixed+drain|gpu*|1700000000|root|bad fan|\n",
	}, func(t *testing.T, input string) {
		checkOutput(t, input, queuedStart+"good|", len(squeueFields), parseQueuedJob)
		checkOutput(t, input, "1|1|FAILED|None|ml|gpu|n1|1:0|1|2|3|good|", len(sacctFields), parseAccountedJob)
		checkOutput(t, input, "good|idle|gpu|Unknown|Unknown|none|", len(sinfoFields), parseNode)
	})
}

func checkOutput[T any](t *testing.T, damaged, good string, count int, parse func([]string) (*T, error)) {
	want := parseRecords("", separated(good), fuzzSeparator, count, parse).Items[0]
	items := parseRecords("", separated(damaged+"\n"+good), fuzzSeparator, count, parse).Items
	if _, err := json.Marshal(items); err != nil || len(items) == 0 || fmt.Sprint(*items[len(items)-1]) != fmt.Sprint(*want) {
		t.Fatalf("got %v (%v)", items, err)
	}
}

// FuzzWaitingTasks wants an array's folded id to stand for its tasks and no others. Each byte is a task.
func FuzzWaitingTasks(f *testing.F) {
	fuzz.Check(f, 300, []string{"abcd", "acegz", "\x00\x01\x05"}, func(t *testing.T, tasks string) {
		var jobs []*Job
		for _, task := range []byte(tasks) {
			jobs = append(jobs, &Job{RawID: "12", ID: fmt.Sprint("12_", task)})
		}
		for _, folded := range foldWaitingTasks(jobs) {
			for task := range 256 {
				if folded.Is(fmt.Sprint("12_", task)) != (strings.IndexByte(tasks, byte(task)) >= 0) {
					t.Fatalf("%s is wrong about task %d", folded.ID, task)
				}
			}
		}
	})
}
