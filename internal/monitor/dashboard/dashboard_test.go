package dashboard

import (
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
)

// site is a dashboard under test.
type site struct {
	t       *testing.T
	handler http.Handler
}

func serve(t *testing.T, reader *history.Reader) site {
	return site{t, newHandler(From(reader), "TOKEN")}
}

// serveAt shows a story as it is at a second, up to which a monitor has watched.
func serveAt(t *testing.T, story *fixture.Story, second int) site {
	for beat := 0; beat <= second; beat += 10 {
		story.Add(history.Watching{At: fixture.At(beat), Connected: true})
	}
	reader := story.Reader()
	reader.Now = func() time.Time { return fixture.At(second) }
	return serve(t, reader)
}

// part is some of a page's HTML.
type part struct {
	site
	html string
}

func (s site) open(query string) part {
	s.t.Helper()
	response := httptest.NewRecorder()
	s.handler.ServeHTTP(response, httptest.NewRequest("GET", "/TOKEN/"+strings.TrimPrefix(query, "./"), nil))
	if response.Code != http.StatusOK || response.Body.Len() > 200_000 {
		s.t.Fatalf("%s gave %d, with %d bytes: %.500s", query, response.Code, response.Body.Len(), response.Body)
	}
	return part{s, response.Body.String()}
}

var (
	tags     = regexp.MustCompile(`<[^>]*>`)
	anchors  = regexp.MustCompile(`(?s)<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>`)
	bodyRows = regexp.MustCompile(`(?s)<tr id=.*?</tr>`)
)

func plain(markup string) string {
	spaced := strings.NewReplacer("</td>", " | ", "</dt>", ": ").Replace(markup)
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(spaced, ""))), " ")
}

func (p part) section(id string) part {
	p.t.Helper()
	_, rest, found := strings.Cut(p.html, `<section id="`+id+`">`)
	if !found {
		p.t.Fatalf("there is no section %s in: %s", id, plain(p.html))
	}
	p.html, _, _ = strings.Cut(rest, "</section>")
	return p
}

func (p part) rows() (rows []part) {
	for _, markup := range bodyRows.FindAllString(p.html, -1) {
		rows = append(rows, part{p.site, markup})
	}
	return rows
}

// row finds the first row that has a text.
func (p part) row(text string) part {
	p.t.Helper()
	for _, row := range p.rows() {
		if strings.Contains(plain(row.html), text) {
			return row
		}
	}
	p.t.Fatalf("no row has %q in: %s", text, plain(p.html))
	return p
}

// follow opens the first link that has exactly this text.
func (p part) follow(text string) part {
	p.t.Helper()
	for _, anchor := range anchors.FindAllStringSubmatch(p.html, -1) {
		if plain(anchor[2]) == text {
			return p.open(html.UnescapeString(anchor[1]))
		}
	}
	p.t.Fatalf("there is no link %q in: %s", text, plain(p.html))
	return p
}

func (p part) says(texts ...string) part {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(plain(p.html), text) {
			p.t.Errorf("%q is missing from: %s", text, plain(p.html))
		}
	}
	return p
}

func (p part) lacks(texts ...string) part {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(plain(p.html), text) || strings.Contains(p.html, text) {
			p.t.Errorf("%q should not be in: %s", text, plain(p.html))
		}
	}
	return p
}

// crawl follows every link but those to other orders and windows, and counts the pages.
func (s site) crawl() int {
	seen := map[string]bool{"./": true}
	for queue := []string{"./"}; len(queue) > 0; queue = queue[1:] {
		page := s.open(queue[0])
		if strings.Contains(page.html, `id="refusal"`) {
			s.t.Errorf("%s: %s", queue[0], plain(page.html))
		}
		for _, anchor := range anchors.FindAllStringSubmatch(page.html, -1) {
			if target := html.UnescapeString(anchor[1]); !seen[target] && target[0] == '?' && !strings.Contains(target, "sort=") && !strings.Contains(target, "window=") {
				seen[target], queue = true, append(queue, target)
			}
		}
	}
	return len(seen)
}

func TestOnlyReadingWithTheTokenWorks(t *testing.T) {
	s := serve(t, fixture.New(t).Reader())
	for line, want := range map[string]int{
		"GET /TOKEN/": http.StatusOK, "GET /TOKEN/style.css": http.StatusOK, "GET /TOKEN/refresh.js": http.StatusOK,
		"GET /": http.StatusForbidden, "GET /TOKE/": http.StatusForbidden, "GET /other/style.css": http.StatusForbidden,
		"GET /TOKEN/page.html": http.StatusNotFound, "POST /TOKEN/": http.StatusMethodNotAllowed,
	} {
		method, target, _ := strings.Cut(line, " ")
		got := httptest.NewRecorder()
		if s.handler.ServeHTTP(got, httptest.NewRequest(method, target, nil)); got.Code != want {
			t.Errorf("%s gave %d, want %d: %s", line, got.Code, want, got.Body)
		}
	}
}

func TestBadAddressesSayWhatToDo(t *testing.T) {
	s := serveAt(t, fixture.New(t), 60)
	for query, want := range map[string]string{
		"?list=cats": `List cannot be "cats": use one of`, "?window=x": "use one of", "?list=jobs&changed=x": "use one of", "?list=jobs&show=x": "use one of",
		"?list=jobs&page=0": "give a number from 1 up", "?list=jobs&page=x": "give a number", "?q=1+2+3+4+5+6+7+8+9": "at most 8 words",
		"?q=" + strings.Repeat("x", 5000): "shorten it", "?job=y": "not a Slurm job id", "?list=pods&node=x": `has no node "x"`, "?list=changes": "open its page first",
		"?list=pods&problem=x": "has passed", "?q=%00%ff": "matches", "?list=jobs&page=9223372036854775807&sort=x": "no jobs", "": "Nothing is wrong",
	} {
		s.open(query).says(want)
	}
}
