package openssh

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// parallelLogins is below the ten at which sshd begins to drop connections, since all may pass one jump host.
	parallelLogins = 6
	// longestTurn keeps machines that are switched off from holding up the rest.
	longestTurn = 5 * time.Second
	loginTries  = 6
	firstPause  = 200 * time.Millisecond
)

var turns = make(chan struct{}, parallelLogins)

// logInPatiently tries again when a busy server hangs up. It never repeats a refusal, which could lock the account.
func (c *Connection) logInPatiently(ctx context.Context, ask bool) error {
	for try, pause := 1, firstPause; ; try, pause = try+1, pause*2 {
		err := c.logInInTurn(ctx, ask)
		if refusal, refused := errors.AsType[*loginError](err); !refused || !refusal.dropped() || try == loginTries {
			return err
		}
		select {
		case <-time.After(pause + rand.N(pause)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Connection) logInInTurn(ctx context.Context, ask bool) error {
	select {
	case turns <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	endTurn := sync.OnceFunc(func() { <-turns })
	defer endTurn()
	defer time.AfterFunc(longestTurn, endTurn).Stop()
	return c.logIn(ctx, ask)
}
