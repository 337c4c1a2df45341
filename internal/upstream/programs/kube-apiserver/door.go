package apiserver

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/discovery"

	"raftup.dev/raftup/internal/base/apistate"
)

// holdLimit is below the 10 s after which clients give up. It also keeps a server that never gets ready open for repairs.
const holdLimit = 8 * time.Second

// door holds clients' requests until the server is ready. A client that was refused by a starting server would back off for seconds.
type door struct{ open chan struct{} }

func newDoor() door { return door{make(chan struct{})} }

type handlerChain = func(http.Handler, *server.Config) http.Handler

func (d door) around(build handlerChain) handlerChain {
	return func(api http.Handler, config *server.Config) http.Handler {
		chain := build(api, config)
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			// The server calls itself under this name in order to get ready. It gives no rights.
			if request.TLS != nil && request.TLS.ServerName != server.LoopbackClientServerNameOverride {
				select {
				case <-d.open:
				case <-request.Context().Done():
					return
				}
			}
			chain.ServeHTTP(w, request)
		})
	}
}

// openWhenReady returns at once, since the server is not ready before its hooks have.
func (d door) openWhenReady(hook server.PostStartHookContext) error {
	client, err := discovery.NewDiscoveryClientForConfig(hook.LoopbackClientConfig)
	if err != nil {
		return err
	}
	go func() {
		defer close(d.open)
		_ = wait.PollUntilContextTimeout(hook, 15*time.Millisecond, holdLimit, false, func(ctx context.Context) (bool, error) {
			return apistate.Ready(ctx, client.RESTClient()) == nil, nil
		})
	}()
	return nil
}
