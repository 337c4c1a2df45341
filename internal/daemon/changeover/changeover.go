// Package changeover moves a node to another configuration or release, and back if that does not work.
//
// It stores what is wanted and restarts the agent, which restarts each component that differs. Since
// the new agent may be what fails, another process watches: one of the old release's, or enroll's.
package changeover

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
)

// Two releases talk through these files, so their meaning must stay.
const (
	// askedFile holds a random word while a changeover waits. The agent that finds it at its start copies it to settledFile once all is well.
	askedFile   = nodefs.RunDir + "/changeover-asked"
	settledFile = nodefs.RunDir + "/changeover-settled"
	// lockDir is locked throughout.
	lockDir = nodefs.RunDir + "/changeover"
)

const (
	settlePatience = 4 * time.Minute
	// crashLimit excuses one crash, such as that of a program whose API server was just restarting.
	crashLimit = 2
	// absenceLimit is how long the agent may take to appear.
	absenceLimit = 30 * time.Second
)

// Asked returns the word that a changeover waits for, or nothing.
func Asked() string {
	word, _ := os.ReadFile(askedFile) // There is none.
	return string(word)
}

// Settle tells the changeover that asked with this word that the node works.
func Settle(word string) error { return disk.WriteFile(settledFile, []byte(word), 0o600) }

// Run returns once the node works as wanted, or else has gone back. The programs that it needs must be there.
func Run(ctx context.Context, wanted nodeconfig.Config, restartAgent func(context.Context) error) error {
	unlock, err := lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	defer os.Remove(askedFile)
	before, unreadable := nodeconfig.Load(nodefs.ConfigFile)
	// Release 0.1.0 stored none.
	answers := before.Software.Release != ""
	before.Software.Release = nodefs.Self.LinkedRelease()
	failure := try(ctx, wanted, restartAgent, true)
	if failure == nil || unreadable != nil {
		return failure
	}
	ctx = context.WithoutCancel(ctx)
	// etcd may count on the member by now, which in its old epoch would be ended.
	before.Epoch = max(before.Epoch, wanted.Epoch)
	if !answers {
		// Nor would its agent notice that the components are another release's.
		for _, name := range nodefs.Programs {
			_ = nodefs.Self.Program(name).Stop(ctx, syscall.SIGKILL) // It would only go on as it is.
		}
	}
	if err := try(ctx, before, restartAgent, answers); err != nil {
		return fmt.Errorf("%w\nGoing back has not helped: %w", failure, err)
	}
	return fmt.Errorf("it went back to what it ran before, since %w", failure)
}

func lock(ctx context.Context) (unlock func(), err error) {
	if err := errors.Join(os.MkdirAll(nodefs.RunDir, 0o711), os.MkdirAll(lockDir, 0o700)); err != nil {
		return nil, err
	}
	return disk.Lock(ctx, lockDir)
}

func try(ctx context.Context, config nodeconfig.Config, restartAgent func(context.Context) error, await bool) error {
	word := rand.Text()
	for _, step := range []func() error{
		func() error { return disk.WriteFile(askedFile, []byte(word), 0o600) },
		func() error { return config.Save(nodefs.ConfigFile) },
		func() error { return nodefs.Self.LinkRelease(config.Software.Release) },
		func() error { return restartAgent(ctx) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	if !await {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, settlePatience, fmt.Errorf("it did not work within %s", settlePatience))
	defer cancel()
	var failure error
	look := newWatch()
	if err := service.Await(ctx, func(context.Context) bool {
		settled, _ := os.ReadFile(settledFile)
		failure = look()
		return string(settled) == word || failure != nil
	}); err != nil {
		return withLog(err, nodefs.Agent)
	}
	return failure
}

// newWatch returns a function that fails once a program keeps crashing. It counts the agent's starts itself, since systemd keeps no record that it can read.
func newWatch() func() error {
	crashes := map[string]int{}
	for _, name := range nodefs.Programs {
		crashes[name] = nodefs.Self.Program(name).Crashes().Total
	}
	agent := nodefs.Self.Program(nodefs.Agent)
	starts, seen := map[time.Time]bool{}, time.Now()
	return func() error {
		if starts[agent.Started()] = true; agent.Running() {
			seen = time.Now()
		}
		if len(starts) > 1+crashLimit || time.Since(seen) > absenceLimit {
			return withLog(errors.New("its agent keeps failing"), nodefs.Agent)
		}
		for _, name := range nodefs.Programs {
			if now := nodefs.Self.Program(name).Crashes(); now.Total >= crashes[name]+crashLimit {
				return withLog(fmt.Errorf("%s keeps failing (%s)", name, now.Cause), name)
			}
		}
		return nil
	}
}

func withLog(err error, program string) error {
	return fmt.Errorf("%w. The last lines of the log of %s:\n  %s", err, program, strings.Join(nodefs.Self.Program(program).LastWords(6), "\n  "))
}
