// Package apistate asks an API server how far it has started.
package apistate

import (
	"context"

	"k8s.io/client-go/rest"
)

// Ready fails until the server passes /readyz. It does not retry, since its callers poll.
func Ready(ctx context.Context, client rest.Interface) error {
	return client.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}
