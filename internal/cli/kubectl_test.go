package cli

import (
	"strings"
	"testing"
)

func TestWhoseNameFlagItIs(t *testing.T) {
	for _, test := range []struct{ args, name, rest string }{
		{"get nodes", "", "get nodes"},
		{"--name ci get nodes", "ci", "get nodes"},
		{"get nodes --name=ci -o wide", "ci", "get nodes -o wide"},
		{"--name ci -- get nodes", "ci", "get nodes"},
		{"--name ci expose pod web --name front", "ci", "expose pod web --name front"},
		{"expose pod web --name front", "", "expose pod web --name front"},
		{"exec web -- greet --name you", "", "exec web -- greet --name you"},
	} {
		name, given, rest, err := cutName(strings.Fields(test.args))
		if err != nil || given != (test.name != "") || given && name != test.name || strings.Join(rest, " ") != test.rest {
			t.Errorf("%s: got %q, %t, %q, %v", test.args, name, given, rest, err)
		}
	}
}
