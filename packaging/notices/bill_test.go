package main

import "testing"

func TestPackageURLsAreThoseThatScannersKnow(t *testing.T) {
	for want, linked := range map[string]work{
		"pkg:golang/k8s.io/kubernetes@v1.37.2":              {kind: "golang", name: "k8s.io/kubernetes", version: "v1.37.2"},
		"pkg:golang/go.opencensus.io@v0.24.0":               {kind: "golang", name: "go.opencensus.io", version: "v0.24.0"},
		"pkg:golang/stdlib@1.26.8":                          {kind: "golang", name: goItself, version: "go1.26.8"},
		"pkg:deb/debian/glibc@2.36-9%2Bdeb12u1?arch=source": {kind: "deb", distribution: "debian", name: "glibc", version: "2.36-9+deb12u1"},
		"": {name: "libc.a"},
	} {
		if got := linked.packageURL(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
