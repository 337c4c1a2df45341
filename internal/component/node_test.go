package component

import (
	"slices"
	"testing"
)

func TestUsersArgumentsOverride(t *testing.T) {
	got := override(
		[]string{"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--v=0"},
		[]string{"--authorization-mode=Node,RBAC,Webhook", "--enable-admission-plugins=AlwaysPullImages"},
	)
	want := []string{"--enable-admission-plugins=NodeRestriction", "--v=0", "--authorization-mode=Node,RBAC,Webhook", "--enable-admission-plugins=AlwaysPullImages"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
