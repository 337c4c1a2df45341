package doze

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestOnlySlicesInQuickSuccessionWake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		used, changes := make(chan os.Signal), make(chan string, 10)
		go follow(used, func() { changes <- "doze" }, func() { changes <- "wake" })
		use := func(count int, every time.Duration, want ...string) {
			t.Helper()
			for range count {
				time.Sleep(every)
				used <- unix.SIGVTALRM
			}
			synctest.Wait()
			var got []string
			for len(changes) > 0 {
				got = append(got, <-changes)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%d slices, one every %s: %q, want %q", count, every, got, want)
			}
		}
		use(500, slice)
		use(20, time.Second, "doze")
		use(500, slice, "wake")
		use(1, time.Hour, "doze")
		close(used)
	})
}

func TestRealWorkBringsTheProcessorsBack(t *testing.T) {
	runtime.SetDefaultGOMAXPROCS()
	all := runtime.GOMAXPROCS(0)
	t.Setenv("container", "raftup")
	t.Setenv("GOMAXPROCS", "")
	WhenIdle()
	deadline := time.Now().Add(2 * time.Minute)
	for runtime.GOMAXPROCS(0) != 1 && time.Now().Before(deadline) {
		time.Sleep(100 * time.Millisecond)
	}
	if got := runtime.GOMAXPROCS(0); got != 1 {
		t.Fatalf("an idle process has %d processors", got)
	}
	for runtime.GOMAXPROCS(0) != all {
		if time.Now().After(deadline) {
			t.Fatalf("a busy process has not got its %d processors back", all)
		}
	}
}
