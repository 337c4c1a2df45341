package dashboard

import (
	"net/url"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzAddress wants a page's link to itself to lead to the same page.
func FuzzAddress(f *testing.F) {
	fuzz.Check(f, 2000, []string{
		"list=pods&node=gpu1&q=a+b%26c&show=gone&sort=-age&page=2", "job=7_1&window=24h", "list=changes&problem=a&owner=+ann&status=Failed&changed=15m",
	}, func(t *testing.T, input string) {
		query, _ := url.ParseQuery(input) // A server also takes what is left of a bad one.
		a, err := parseAddress(query)
		if err != nil {
			return
		}
		link, err := url.Parse(a.String())
		if err != nil || link.Host != "" || link.Fragment != "" {
			t.Fatalf("%q leads elsewhere (%v)", a, err)
		}
		if again, err := parseAddress(link.Query()); err != nil || again != a || a.page < 1 || a.chosenWindow().span <= 0 {
			t.Fatalf("%q reads as %q (%v)", a, again, err)
		}
	})
}
