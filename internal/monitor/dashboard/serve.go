// Package dashboard serves one read-only page that is drawn from a history.
package dashboard

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/monitor/history"
)

//go:embed page.html style.css
var assets embed.FS

// policy allows no script at all, and nothing from elsewhere.
const policy = "default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Serve listens on loopback until the context ends. It tells ready the page's address.
func Serve(ctx context.Context, reader *history.Reader, port uint16, ready func(address string)) error {
	token := rand.Text()
	handler, err := newHandler(reader, token)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("%w: choose another --port", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	ready("http://" + listener.Addr().String() + "/" + token + "/")
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// newHandler takes the token as the path's first part, where relative links keep it.
func newHandler(reader *history.Reader, token string) (http.Handler, error) {
	layout, err := template.New("page.html").Funcs(template.FuncMap{
		"text":  printable.Line,
		"clock": func(t time.Time) string { return t.Local().Format("Jan 2 15:04:05") },
	}).ParseFS(assets, "page.html")
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /{token}/style.css", http.StripPrefix("/"+token, http.FileServerFS(assets)))
	routes.HandleFunc("GET /{token}/{$}", func(w http.ResponseWriter, r *http.Request) {
		var content page
		var html bytes.Buffer
		err := reader.Read(r.Context(), func(view *history.View) { content = newPage(view, r.URL.Query(), time.Now()) })
		if err == nil {
			err = layout.Execute(&html, content)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = html.WriteTo(w) // The browser has left.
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
	}), nil
}
