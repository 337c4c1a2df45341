// Package apistate asks an API server how far it and its nodes have started.
package apistate

import (
	"context"
	"time"

	"k8s.io/client-go/rest"
)

// SlowStart is how long a server takes to answer on a machine where it must get ready undisturbed.
// It exits if its own hooks take over a minute, and early callers would take their CPU.
const SlowStart = 15 * time.Second

// Ready fails until the server passes /readyz. It does not retry, since its callers poll.
func Ready(ctx context.Context, client rest.Interface) error {
	return client.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}
