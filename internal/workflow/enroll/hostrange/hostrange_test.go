package hostrange

import (
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for pattern, want := range map[string]string{
		"gpu":                "gpu",
		"root@gpu[01-03,07]": "root@gpu01 root@gpu02 root@gpu03 root@gpu07",
		"gpu[08:10].lab":     "gpu08.lab gpu09.lab gpu10.lab",
		"gpu[9:10]":          "gpu9 gpu10",
		"gpu[:1]":            "gpu0 gpu1",
		"gpu[01:06:2]":       "gpu01 gpu03 gpu05",
		"r[a:e:4]n[1-2]":     "ran1 ran2 ren1 ren2",
		"10.0.0.[1:2]:22":    "10.0.0.1:22 10.0.0.2:22",
		"[::1]:22":           "[::1]:22",
		"me@[fe80::1%eth0]":  "me@[fe80::1%eth0]",
		"2001:db8::[1:2]":    "2001:db8::1 2001:db8::2",
	} {
		if got, err := Expand(pattern); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v", pattern, got, err)
		}
	}
}

func TestBadRange(t *testing.T) {
	for pattern, want := range map[string]string{
		"gpu[1-2": "no partner", "gpu1]": "no partner", "gpu[[1]]": "no partner",
		"gpu[]": "not a range", "gpu[4-1]": "not a range", "gpu[a-f]": "not a range",
		"gpu[4:1]": "going up", "gpu[1:4:0]": "going up", "gpu[a:4]": "going up", "gpu[1:]": "going up",
		"gpu[0:4000000000]": "more than 10000", "r[1-200]n[1-200]": "more than 10000",
		strings.Repeat("a", 255) + "[1-2]": "longer than",
	} {
		if _, err := Expand(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", pattern, err, want)
		}
	}
}
