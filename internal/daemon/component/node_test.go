package component

import (
	"slices"
	"testing"
)

func TestUsersArgumentsOverride(t *testing.T) {
	got := override(
		[]string{"--allow-privileged=true", "--enable-admission-plugins=NodeRestriction", "--v=0"},
		[]string{"--allow-privileged=false", "--enable-admission-plugins=AlwaysPullImages"},
	)
	want := []string{"--enable-admission-plugins=NodeRestriction", "--v=0", "--allow-privileged=false", "--enable-admission-plugins=AlwaysPullImages"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
