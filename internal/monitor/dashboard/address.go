package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"raftup.dev/raftup/internal/monitor/state"
)

const (
	// maxWords and maxParameter keep one request from costing many.
	maxWords     = 8
	maxParameter = 4096
)

// listName is a kind of list.
type listName string

const (
	nodeList   listName = "nodes"
	jobList    listName = "jobs"
	podList    listName = "pods"
	volumeList listName = "volumes"
	changeList listName = "changes"
	// problemList is also what the overview begins with.
	problemList listName = "problems"
)

func listOf(kind state.Kind) listName {
	if kind == state.KindSlurmNode {
		return nodeList
	}
	return listName(kind + "s")
}

// subject is a job, pod, node or volume, by an id that why takes.
type subject struct {
	kind state.Kind
	id   string
}

func subjectOf(ref state.Ref) subject {
	// One task of an array has the array's own number as its key, which would ask about them all.
	// That has to do for waiting tasks whose list is too long for an address.
	if ref.Kind == state.KindJob && !strings.Contains(ref.Key, "@") && len(ref.Name) <= 256 {
		return subject{ref.Kind, ref.Name}
	}
	return subject{ref.Kind, ref.Key}
}

// linkTo leads to an object's own page.
func linkTo(ref state.Ref) link {
	return link{Text: nameOf(ref), Href: address{subject: subjectOf(ref)}.String()}
}

func nameOf(ref state.Ref) string {
	return clipped(strings.TrimPrefix(ref.String(), string(ref.Kind)+" "))
}

func nodeRef(name string) state.Ref { return state.Ref{Kind: state.KindNode, Key: name, Name: name} }

func slurmNodeRef(name string) state.Ref {
	return state.Ref{Kind: state.KindSlurmNode, Key: name, Name: name}
}

// address is all the state of a page. With a subject and no list, it is the subject's own page.
// With both, it lists what belongs to the subject. With neither, it is the overview or a search.
type address struct {
	list    listName
	subject subject
	// problem narrows a list to what one problem hurts.
	problem                     string
	search, status, owner, show string
	// sort names a column, after a minus if it descends.
	sort string
	// window is how far back problems and timelines reach, and changed a filter. Each names a window.
	window, changed string
	// page counts from 1, which 0 also means.
	page int
}

// The values of show, besides those of history.Presence.
const showTrouble = "trouble"

type parameter struct{ Name, Value string }

// parameters lists those that are set.
func (a address) parameters() []parameter {
	all := []parameter{
		{"list", string(a.list)}, {string(a.subject.kind), a.subject.id}, {"problem", a.problem}, {"q", a.search},
		{"status", a.status}, {"owner", a.owner}, {"show", a.show}, {"changed", a.changed}, {"sort", a.sort}, {"window", a.window},
	}
	if a.page > 1 {
		all = append(all, parameter{"page", strconv.Itoa(a.page)})
	}
	return slices.DeleteFunc(all, func(p parameter) bool { return p.Value == "" })
}

// String is relative, so that it keeps the token.
func (a address) String() string {
	var pairs []string
	for _, p := range a.parameters() {
		pairs = append(pairs, p.Name+"="+url.QueryEscape(p.Value))
	}
	if len(pairs) == 0 {
		return "./"
	}
	return "?" + strings.Join(pairs, "&")
}

func parseAddress(query url.Values) (a address, err error) {
	for name := range query {
		if len(query.Get(name)) > maxParameter {
			return address{}, fmt.Errorf("a part of this address is longer than %d bytes: shorten it", maxParameter)
		}
	}
	a = address{
		list: listName(query.Get("list")), problem: query.Get("problem"), search: strings.TrimSpace(query.Get("q")), status: query.Get("status"),
		owner: strings.TrimSpace(query.Get("owner")), show: query.Get("show"), sort: query.Get("sort"), window: query.Get("window"), changed: query.Get("changed"),
	}
	for _, kind := range []state.Kind{state.KindVolume, state.KindSlurmNode, state.KindNode, state.KindPod, state.KindJob} {
		if id := query.Get(string(kind)); id != "" {
			a.subject = subject{kind, id}
		}
	}
	if a.page, err = strconv.Atoi(cmp.Or(query.Get("page"), "1")); err != nil || a.page < 1 {
		return address{}, fmt.Errorf("there is no page %q: give a number from 1 up", query.Get("page"))
	}
	if len(a.words()) > maxWords {
		return address{}, fmt.Errorf("a search takes at most %d words: leave some out", maxWords)
	}
	return a, cmp.Or(
		oneOf("list", a.list, nodeList, jobList, podList, volumeList, changeList, problemList),
		oneOf("show", a.show, showTrouble, "present", "gone"),
		oneOf("window", a.window, windowNames()...),
		oneOf("changed", a.changed, windowNames()...),
	)
}

func oneOf[T ~string](name string, value T, allowed ...T) error {
	if value != "" && !slices.Contains(allowed, value) {
		return fmt.Errorf("%s cannot be %q: use one of %q", name, value, allowed)
	}
	return nil
}

func (a address) words() []string { return strings.Fields(a.search) }

// matches is the search of the lists that are not read from the catalog.
func (a address) matches(texts ...string) bool {
	if a.search == "" {
		return true
	}
	text := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(a.words(), func(word string) bool { return !strings.Contains(text, strings.ToLower(word)) })
}

// window is a choice of how far back the overview and the timelines look.
type window struct {
	name, words string
	span        time.Duration
}

func windows() []window {
	return []window{
		{"15m", "15 minutes", 15 * time.Minute}, {"1h", "hour", time.Hour}, {"6h", "6 hours", 6 * time.Hour},
		{"24h", "24 hours", 24 * time.Hour}, {"7d", "7 days", 7 * 24 * time.Hour},
	}
}

func windowNames() (names []string) {
	for _, w := range windows() {
		names = append(names, w.name)
	}
	return names
}

func windowNamed(name string) window { return windows()[slices.Index(windowNames(), name)] }

func (a address) chosenWindow() window { return windowNamed(cmp.Or(a.window, "1h")) }

func (a address) filters() bool { return a.search+a.status+a.owner+a.show+a.changed != "" }
