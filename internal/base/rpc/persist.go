package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"raftup.dev/raftup/internal/base/service"
)

// restartPatience is how long a server may be away before a call to it fails.
const restartPatience = 30 * time.Second

// Persist repeats a call that got no answer, for as long as the server may come back.
func Persist[Reply any](ctx context.Context, server string, mayReturn func() bool, call func() (Reply, error)) (reply Reply, err error) {
	var firstFailure time.Time
	waitErr := service.Await(ctx, func(context.Context) bool {
		reply, err = call()
		if _, refused := errors.AsType[*Error](err); refused || err == nil {
			return true
		}
		err = fmt.Errorf("%s does not answer: %w", server, err)
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		return time.Since(firstFailure) > restartPatience || !mayReturn()
	})
	return reply, cmp.Or(waitErr, err)
}
