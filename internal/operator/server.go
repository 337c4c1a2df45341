package operator

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"raftup.dev/raftup/internal/operator/conversion"
	"raftup.dev/raftup/internal/operator/fairness"
)

// The pod's preStop hook lets the Service's routes change, but open connections
// go on. So a replica that is told to stop serves until no request has come for
// drainQuiet, and for at most drainMax, which is within the pod's grace period.
const (
	drainQuiet = 2 * time.Second
	drainMax   = 15 * time.Second
)

type certificateSource func() (*tls.Certificate, error)

func serveWebhook(ctx context.Context, listener net.Listener, gate *fairness.Gate, handler http.Handler, certificate certificateSource) error {
	mux := http.NewServeMux()
	mux.Handle("POST "+conversion.Path, gate.Handler(handler))
	var quietAt atomic.Pointer[time.Time]
	quietAt.Store(new(time.Time))
	server := newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		quietAt.Store(new(time.Now().Add(drainQuiet)))
		if ctx.Err() != nil {
			// Closing an idle connection instead could cross with the next request.
			w.Header().Set("Connection", "close")
		}
		mux.ServeHTTP(w, r)
	}))
	listener = tls.NewListener(gate.Listener(listener), &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	})
	return serve(ctx, server, listener, func() {
		for began := time.Now(); time.Since(began) < drainMax && time.Now().Before(*quietAt.Load()); {
			time.Sleep(time.Until(*quietAt.Load()))
		}
	})
}

// serveProbes serves health and metrics. A replica is ready as soon as it can
// convert: waiting for caches would keep it out of the Service that fills them.
func serveProbes(ctx context.Context, listener net.Listener, gate *fairness.Gate, certificate certificateSource) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if _, err := certificate(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return serve(ctx, newServer(gate.Handler(mux)), gate.Listener(listener), func() {})
}

func newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ConnContext:       fairness.ConnContext,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		// Longer than the API server's 90 s, so that it is the one to close.
		IdleTimeout:    3 * time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
}

// serve runs the server until ctx has ended and drain has returned.
func serve(ctx context.Context, server *http.Server, listener net.Listener, drain func()) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain()
	finish, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := server.Shutdown(finish); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
