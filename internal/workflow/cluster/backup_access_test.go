package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/spec"
)

func TestOnlyNamedMachinesRejoin(t *testing.T) {
	cluster := new(spec.Cluster)
	for _, name := range []string{"ash", "gpu1", "gpu2", "revoked"} {
		cluster.Machines = append(cluster.Machines, spec.Machine{Node: spec.Node{Name: name, Stopped: name == "revoked"}})
	}
	for patterns, want := range map[string]string{
		"":         "since: ash, gpu1, gpu2\n",
		"all":      "3 without [revoked]",
		"none":     "0 without [ash gpu1 gpu2 revoked]",
		"gpu[1-2]": "2 without [ash revoked]",
		"gpu2 ash": "2 without [gpu1 revoked]",
		"gpu[1-3]": `no machine "gpu3"`,
		"revoked":  `no machine "revoked"`,
		"gpu[1":    "--machine: ",
	} {
		kept, left, err := chooseMachines(cluster, strings.Fields(patterns))
		if got := fmt.Sprint(len(kept), " without ", left, err); !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", patterns, got, want)
		}
	}
	if _, _, err := chooseMachines(new(spec.Cluster), nil); err != nil {
		t.Errorf("a backup without machines needs a choice: %v", err)
	}
}

func TestCommandsToAddUsersAgain(t *testing.T) {
	now := time.Now()
	got := commandsToAdd([]identity.User{
		{Name: "ada", Role: "edit", Namespace: "lab", Expires: now.Add(25 * time.Hour)},
		{Name: "expired", Role: "view", Expires: now},
	}, "rack", now)
	if want := []string{"raftup user add ada --name rack --role edit --namespace lab --expires 2d > ada.kubeconfig"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
