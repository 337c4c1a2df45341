// Package rpc carries typed JSON requests over HTTP, between the CLI, the keeper and the agents.
package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/netutil"
)

// MaxMessageSize bounds a request or a reply.
const MaxMessageSize = 16 << 20

// maxConnections is what ServeTLS holds at once. Further callers wait.
const maxConnections = 4096

// Nothing is the request or reply of a call that has none.
type Nothing struct{}

// Method is a call that both sides share.
type Method[Request, Reply any] struct{ Path string }

// Error is a refusal with an HTTP status.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Handle serves the method.
func (m Method[Request, Reply]) Handle(mux *http.ServeMux, serve func(context.Context, Request) (Reply, error)) {
	mux.HandleFunc("POST "+m.Path, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, MaxMessageSize)).Decode(&request); err != nil {
			http.Error(w, "bad request: "+err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := serve(r.Context(), request)
		if err != nil && r.Context().Err() != nil {
			// A server that is ending has refused nothing, and its caller may ask the next.
			panic(http.ErrAbortHandler)
		} else if refusal, ok := errors.AsType[*Error](err); ok {
			http.Error(w, err.Error(), refusal.Status)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply) // The caller is gone.
		}
	})
}

// HandleOrder is Handle for a method whose whole answer is that it worked.
func (m Method[Request, Reply]) HandleOrder(mux *http.ServeMux, serve func(context.Context, Request) error) {
	m.Handle(mux, func(ctx context.Context, request Request) (empty Reply, err error) { return empty, serve(ctx, request) })
}

// Peer is a server to call.
type Peer struct {
	Client *http.Client
	URL    string
	// Unknown, if set, explains a call that the server does not know.
	Unknown string
}

// Call calls the method. What the server refuses comes back as an *Error.
func (m Method[Request, Reply]) Call(ctx context.Context, peer Peer, request Request) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, peer.URL+m.Path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	response, err := peer.Client.Do(post)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, MaxMessageSize))
	if err != nil {
		return reply, err
	}
	if response.StatusCode == http.StatusNotFound && peer.Unknown != "" {
		return reply, &Error{response.StatusCode, peer.Unknown}
	} else if response.StatusCode != http.StatusOK {
		return reply, &Error{response.StatusCode, strings.TrimSpace(string(data))}
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("read the reply to %s: %w", m.Path, err)
	}
	return reply, nil
}

// Send posts a body of any size, which may be a stream. What the server refuses comes back as an *Error.
func Send(ctx context.Context, peer Peer, path string, body io.Reader) error {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, peer.URL+path, body)
	if err != nil {
		return err
	}
	response, err := peer.Client.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(response.Body, MaxMessageSize))
		return &Error{response.StatusCode, strings.TrimSpace(string(message))}
	}
	return nil
}

// ServeTLS is Serve for a port that pods can reach, and so could use up the server's open files.
func ServeTLS(ctx context.Context, listener net.Listener, config *tls.Config, handler http.Handler) error {
	config.MinVersion = tls.VersionTLS13
	return Serve(ctx, tls.NewListener(netutil.LimitListener(listener, maxConnections), config), handler)
}

// Serve answers HTTP on a listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
