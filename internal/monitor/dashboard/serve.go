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
	"net/url"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/monitor/history"
)

//go:embed page.html style.css
var assets embed.FS

// policy allows no script at all, and nothing from elsewhere.
const policy = "default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Request asks for the page.
type Request struct {
	Query url.Values `json:"query"`
	// Zone and Offset, in seconds east of UTC, are those of the reader's clock.
	Zone   string `json:"zone"`
	Offset int    `json:"offset"`
}

// Pages draws the page.
type Pages func(context.Context, Request) (html []byte, err error)

// From draws it from a history on this computer.
func From(reader *history.Reader) Pages {
	return func(ctx context.Context, request Request) ([]byte, error) {
		zone := time.Local
		if name, offset := time.Now().Zone(); name != request.Zone || offset != request.Offset {
			zone = time.FixedZone(request.Zone, request.Offset)
		}
		layout, err := template.New("page.html").Funcs(template.FuncMap{
			"text":  printable.Line,
			"clock": func(t time.Time) string { return t.In(zone).Format("Jan 2 15:04:05") },
		}).ParseFS(assets, "page.html")
		if err != nil {
			return nil, err
		}
		var content page
		if err := reader.Read(ctx, func(view *history.View) { content = newPage(view, request.Query, time.Now().In(zone)) }); err != nil {
			return nil, err
		}
		var html bytes.Buffer
		err = layout.Execute(&html, content)
		return html.Bytes(), err
	}
}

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
	routes.Handle("GET /{token}/style.css", http.StripPrefix("/"+token, http.FileServerFS(assets)))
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
