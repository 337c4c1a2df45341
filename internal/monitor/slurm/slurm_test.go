package slurm

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestExpandHosts(t *testing.T) {
	for list, want := range map[string]string{
		"":                      "",
		"a,b":                   "a b",
		"gpu[08-10,15],login":   "gpu08 gpu09 gpu10 gpu15 login",
		"n[9-10]":               "n9 n10",
		"rack[1-2]n[01-02]-ib":  "rack1n01-ib rack1n02-ib rack2n01-ib rack2n02-ib",
		"worker-[1-2],,h100[7]": "worker-1 worker-2 h1007",
	} {
		if got, err := ExpandHosts(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q gave %q, %v; want %q", list, got, err, want)
		}
	}
	for _, list := range []string{"a[", "[", "a]", "a[]", "a[2-1]", "a[1-]", "a[x]", "a[[1]]", "a[0-999999999999]", "a[1-999][1-999]", "a[0-9223372036854775807]"} {
		if got, err := ExpandHosts(list); err == nil {
			t.Errorf("%q gave %d names and no error", list, len(got))
		}
	}
}

func TestJobIDs(t *testing.T) {
	for text, want := range map[string]string{"12": "12", " 012\n": "12", "12_03": "12_3", "12+1": "12+1", "12_3.batch": "12_3"} {
		if got, err := ParseID(text); err != nil || got != want {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"", "x", "-1", "12_", "_3", "12_3_4", "12+1+1", "1' OR '1", "99999999999"} {
		if got, err := ParseID(text); err == nil {
			t.Errorf("%q was read as %q", text, got)
		}
	}
	waiting := &Job{RawID: "12", ID: "12_[3,5-7,10-20:5%2]"}
	for id, want := range map[string]bool{"12": true, "12_3": true, "12_6": true, "12_15": true, "12_4": false, "12_16": false, "1_3": false, "12+3": false, "3": false} {
		if waiting.Is(id) != want {
			t.Errorf("Is(%q) is not %v", id, want)
		}
	}
}

func TestDrainingIsNotDrained(t *testing.T) {
	for flags, want := range map[string]NodeState{
		"allocated+drain": Draining, "mixed+drain": Draining, "idle+completing+drain": Draining, "mixed+fail": Draining,
		"idle+drain": Drained, "idle+drain+not_responding": Drained, "down+drain": Down,
		"idle+not_responding": NotResponding, "mixed": Mixed, "idle+cloud": Idle,
		"mixed+not_responding+powering_up": PoweringUp, "idle+cloud+powered_down": PoweredDown, "down+powered_down": Down,
		"idle+maintenance+reserved": Maintenance, "down+reboot_issued+not_responding": Rebooting,
	} {
		if got := summarize(strings.Split(flags, "+")); got != want {
			t.Errorf("%s is %s, want %s", flags, got, want)
		}
	}
}

func TestOddNamesAndBadLines(t *testing.T) {
	output := strings.ReplaceAll(`1~1~RUNNING~None~ann~gpu~w[1-2]~0~100~110~999~~0~(null)~a|b
 "c"

~
squeue: error: something went wrong
2~2~PENDING~Resources~bob~gpu~~0~100~500~N/A~w3~0~~cut off
9~3_1~FAILED~NonZeroExitCode~bob~gpu~w1~768~100~110~120~~0~~
name~
4~4~RUNNING~None~ann~gpu~w[1-~0~100~110~999~~0~~x~
5~5~RUNNING~None~ann
7~6+1~FAILED~None~ann~gpu~w1~0:9~100~110~120~~0~~é~
8~8~PENDING~Priority~bob~gpu,cpu~~0~100~500~900~w3~2~afterok:1(unfulfilled)~~
`, "~", "|SEP|")
	listing := parseRecords("squeue", output, "|SEP|", len(squeueFields), parseQueuedJob)
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }
	want := []*Job{
		{RawID: "1", ID: "1", Name: "a|b\n \"c\"\n\n", State: Running, User: "ann", Partition: "gpu", Nodes: []string{"w1", "w2"}, Submitted: at(100), Started: at(110)},
		{RawID: "9", ID: "3_1", Name: "\nname", State: Failed, Reason: "NonZeroExitCode", User: "bob", Partition: "gpu", Nodes: []string{"w1"}, ExitCode: 3, Submitted: at(100), Started: at(110), Ended: at(120)},
		{RawID: "7", ID: "6+1", Name: "é", State: Failed, User: "ann", Partition: "gpu", Nodes: []string{"w1"}, Signal: 9, Submitted: at(100), Started: at(110), Ended: at(120)},
		{RawID: "8", ID: "8", State: Pending, Reason: "Priority", User: "bob", Partition: "gpu,cpu", RequiredNodes: []string{"w3"}, Requeues: 2, Dependency: "afterok:1(unfulfilled)", Submitted: at(100)},
	}
	if !reflect.DeepEqual(listing.Items, want) {
		for _, job := range listing.Items {
			t.Errorf("got %+v", *job)
		}
	}
	var lines []string
	for _, bad := range listing.BadLines {
		line, _, _ := strings.Cut(bad.Error(), ":")
		lines = append(lines, line)
	}
	if !slices.Equal(lines, []string{"squeue, line 5", "squeue, line 6", "squeue, line 9", "squeue, line 10"}) {
		t.Errorf("reported %q", listing.BadLines)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1~1~RUNNING~None~ann~gpu~w[1-2]x[3]~0~100~110~999~~0~~a\nb~\n")
	f.Fuzz(func(t *testing.T, output string) {
		for _, job := range parseRecords("squeue", output, "~", len(squeueFields), parseQueuedJob).Items {
			if !job.Is(job.RawID) || len(job.Nodes) > MaxHosts {
				t.Errorf("accepted %+v", job)
			}
		}
	})
}

func installScript(t *testing.T, name, script string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
}

func TestCommandFailures(t *testing.T) {
	installScript(t, "squeue", "/bin/sleep 600 &\nwait")
	if _, err := (Commands{Timeout: 50 * time.Millisecond}).Jobs(t.Context()); err == nil || !strings.Contains(err.Error(), "squeue: no answer within 50ms") {
		t.Errorf("a command that hangs gave %v", err)
	}
	patient := Commands{Timeout: time.Minute}
	if _, err := patient.Nodes(t.Context()); !errors.Is(err, ErrNotInstalled) {
		t.Errorf("a missing command gave %v", err)
	}
	installScript(t, "sacct", "echo Slurm accounting storage is disabled >&2; exit 1")
	if _, err := patient.EndedJobs(t.Context(), time.Now(), time.Now()); !errors.Is(err, ErrNoAccounting) {
		t.Errorf("no accounting gave %v", err)
	}
	t.Setenv("SQUEUE_USERS", "me")
	installScript(t, "squeue", `echo "filter=$SQUEUE_USERS." >&2; exit 1`)
	if _, err := patient.Jobs(t.Context()); err == nil || !strings.HasSuffix(err.Error(), "filter=.") {
		t.Errorf("the user's filter was passed on, or the complaint was not: %v", err)
	}
}
