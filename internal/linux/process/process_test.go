package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain makes the test executable the supervised program, when it has a lock to claim.
func TestMain(m *testing.M) {
	if os.Getenv(lockVariable) == "" {
		os.Exit(m.Run())
	}
	if err := Claim(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	time.Sleep(time.Minute)
}

func newRecord(t *testing.T) Record {
	record := Record{Name: "sleeper", RunDir: t.TempDir(), LogFile: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() { _ = record.Stop(context.Background(), syscall.SIGKILL) })
	return record
}

func supervise(t *testing.T, record Record) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		record.Supervise(ctx, func() (*exec.Cmd, error) {
			cmd := exec.Command("/proc/self/exe")
			return cmd, record.Start(cmd)
		})
	}()
	return func() { cancel(); <-done }
}

func awaitPID(t *testing.T, record Record) int {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if pid, _ := record.PID(); pid != 0 {
			return pid
		}
	}
	t.Fatal("the program did not start")
	return 0
}

func TestProgramOutlivesItsSupervisorAndIsAdopted(t *testing.T) {
	record := newRecord(t)
	stop := supervise(t, record)
	first := awaitPID(t, record)
	stop()

	defer supervise(t, record)()
	if pid := awaitPID(t, record); pid != first {
		t.Fatalf("pid %d was replaced by %d", first, pid)
	}
	if err := record.Stop(t.Context(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if awaitPID(t, record) == first {
		t.Error("the killed program still counts as running")
	}
}

func TestSecondInstanceEnds(t *testing.T) {
	record := newRecord(t)
	defer supervise(t, record)()
	awaitPID(t, record)
	second := exec.Command("/proc/self/exe")
	if err := record.Start(second); err != nil {
		t.Fatal(err)
	}
	if second.Wait() == nil || !strings.Contains(strings.Join(record.Tail(5), ""), "another process holds") {
		t.Errorf("the second instance logged %q", record.Tail(5))
	}
}

func TestStaleLockFileIsNoProcess(t *testing.T) {
	record := newRecord(t)
	if err := os.WriteFile(record.lockFile(), []byte("1"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := record.Open(); !errors.Is(err, ErrNotRunning) {
		t.Errorf("Open: %v", err)
	}
}

func TestBackoffGrowsAndRecovers(t *testing.T) {
	record := newRecord(t)
	var delays []time.Duration
	for range 12 {
		// Each is a new supervisor, which carries on from the last.
		delays = append(delays, NewBackoff(record).Crashed("exit status 1", time.Second))
	}
	if !slices.IsSorted(delays) || delays[0] != firstDelay || delays[1] != 2*firstDelay || delays[11] != longestDelay {
		t.Errorf("delays = %v", delays)
	}
	if delay := NewBackoff(record).Crashed("signal: killed", steadyAfter); delay != firstDelay {
		t.Errorf("after a steady run, the delay is %s", delay)
	}
	if got, want := record.Crashes(), (Crashes{crashesFormat, 13, 1, "signal: killed"}); got != want {
		t.Errorf("crashes = %+v, want %+v", got, want)
	}
}

func TestRotationKeepsTheOpenLogUsable(t *testing.T) {
	record := newRecord(t)
	log, err := record.openLog()
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	fmt.Fprintf(log, "%s\nbefore\n", strings.Repeat("x", MaxLogSize))
	if err := record.RotateLog(); err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(log, "after")
	if current, _ := os.ReadFile(record.LogFile); string(current) != "after\n" {
		t.Errorf("the current log holds %d bytes", len(current))
	}
	if tail := record.Tail(2); !slices.Equal(tail, []string{"before", "after"}) {
		t.Errorf("tail = %q", tail)
	}
}
