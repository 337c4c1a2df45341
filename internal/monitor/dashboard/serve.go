// Package dashboard serves read-only pages that are drawn from a history.
package dashboard

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

//go:embed static
var static embed.FS

// policy allows nothing from elsewhere, and no script or style within a page.
const policy = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src data:; " +
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// Serve listens on loopback until the context ends. It tells ready the page's address.
func Serve(ctx context.Context, pages Pages, port uint16, ready func(address string)) error {
	token := rand.Text()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("%w: choose another --port", err)
	}
	server := &http.Server{Handler: newHandler(pages, token), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	ready("http://" + listener.Addr().String() + "/" + token + "/")
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// newHandler takes the token as the path's first part, where relative links keep it.
func newHandler(pages Pages, token string) http.Handler {
	routes := http.NewServeMux()
	for _, file := range []string{"style.css", "refresh.js"} {
		routes.HandleFunc("GET /{token}/"+file, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, static, "static/"+file) })
	}
	routes.HandleFunc("GET /{token}/{$}", func(w http.ResponseWriter, r *http.Request) {
		request := Request{Query: r.URL.Query()}
		request.Zone, request.Offset = time.Now().Zone()
		html, err := pages(r.Context(), request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(html) // The browser has left.
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		given, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			http.Error(w, "Use the whole address that raftup dashboard printed.", http.StatusForbidden)
			return
		}
		routes.ServeHTTP(w, r)
	})
}
