package enroll

import (
	"context"
	"fmt"
	"time"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/enroll/openssh"
)

// Switch runs `raftup machine stop` or `start` on a machine. After a start, it waits until the node is Ready.
func Switch(ctx context.Context, c *cluster.Cluster, client *openssh.Client, machine spec.Machine, verb string, timeout time.Duration) error {
	ctx, cancel := cluster.WithTimeout(ctx, timeout, 1)
	defer cancel()
	s, err := logIn(ctx, client, machine.SSH)
	if err != nil {
		return fmt.Errorf("%s: %w", machine.Name, err)
	}
	defer s.close()
	if _, err := s.conn.Run(ctx, nodefs.Executable+" machine "+verb+" </dev/null"); err != nil {
		return fmt.Errorf("%s: %w", machine.Name, err)
	} else if verb != "start" {
		return nil
	}
	return c.AwaitMachine(ctx, machine, func() error { return nil })
}
