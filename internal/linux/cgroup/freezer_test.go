package cgroup

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

const restlessVariable = "RAFTUP_TEST_RESTLESS"

func TestMain(m *testing.M) {
	// As runc does, it replaces a process that has several threads.
	if os.Getenv(restlessVariable) != "" {
		_ = syscall.Exec("/proc/self/exe", os.Args, os.Environ())
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func TestFreezeOutlastsAProgramInTheMiddleOfExec(t *testing.T) {
	parent, err := Parent()
	if err != nil {
		t.Fatal(err)
	}
	group := parent.Child(fmt.Sprint("raftup-freezer-test-", os.Getpid()))
	restless := exec.Command("/proc/self/exe")
	restless.Env = append(restless.Environ(), restlessVariable+"=1")
	if err := restless.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = group.Thaw(), restless.Process.Kill()
		_ = restless.Wait() // It was killed.
		if err := group.Remove(context.Background()); err != nil {
			t.Error(err)
		}
	})
	if err := group.Join(restless.Process.Pid); err != nil {
		t.Fatal(err)
	}
	for round := range 150 {
		time.Sleep(time.Duration(round%20) * 100 * time.Microsecond)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		err := group.Freeze(ctx)
		if cancel(); err != nil {
			t.Fatalf("round %d: %v", round, err)
		} else if err := group.Thaw(); err != nil {
			t.Fatal(err)
		}
	}
}
