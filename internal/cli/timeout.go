package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/base/patience"
)

// timeout is the value of --timeout. With 0, a command goes on while it makes progress.
type timeout time.Duration

const whenStalled = "after 5 minutes or more without progress"

func addTimeoutFlag(cmd *cobra.Command) *time.Duration {
	value := new(time.Duration)
	bindTimeoutFlag(cmd, value, whenStalled)
	return value
}

// addGraceFlag is addTimeoutFlag for a stop, which completes when the time is up.
func addGraceFlag(cmd *cobra.Command) *time.Duration {
	value := new(time.Duration)
	cmd.Flags().Var((*timeout)(value), "timeout", "kill the pods that are left after this `TIME`, such as 90s (default: each gets its grace period)")
	return value
}

// addRemovalFlag is addTimeoutFlag for a drain and the stop that follows it.
func addRemovalFlag(cmd *cobra.Command) *time.Duration {
	value := new(time.Duration)
	cmd.Flags().Var((*timeout)(value), "timeout", "after this `TIME`, such as 90s, give up the drain, or kill the pods that it has left (default: "+whenStalled+")")
	return value
}

func bindTimeoutFlag(cmd *cobra.Command, value *time.Duration, byDefault string) {
	cmd.Flags().Var((*timeout)(value), "timeout", "give up after this `TIME`, such as 90s (default: "+byDefault+")")
}

func (t *timeout) Set(text string) error {
	parsed, valid := patience.ParseTimeout(text)
	if !valid {
		return errors.New("give a time such as 90s or 20m")
	}
	*t = timeout(parsed)
	return nil
}

func (t *timeout) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

func (*timeout) Type() string { return "duration" }
