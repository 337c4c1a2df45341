package database

import (
	"net/netip"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/etcddir"
)

func TestOnlyANoteLetsAMemberFound(t *testing.T) {
	founder := etcddir.Note{Founding: etcddir.Founding{Members: "a=https://10.0.0.2:2380"}}
	for name, c := range map[string]struct {
		note              etcddir.Note
		hasData, unlisted bool
		epoch             int
		want              beginning
	}{
		"a founder":                     {note: founder, want: found},
		"a founder that has run":        {note: founder, hasData: true, want: resume},
		"a founder after a restore":     {note: founder, epoch: 1, want: join},
		"a new machine":                 {want: join},
		"a member that was alone":       {hasData: true, want: resume},
		"a member that lost its data":   {note: etcddir.Note{Member: 7}, want: join},
		"a member of an earlier epoch":  {note: etcddir.Note{Member: 7}, hasData: true, epoch: 1, want: join},
		"a restore that was not stored": {note: etcddir.Note{Epoch: 1}, hasData: true, want: join},
		"a member that was dropped":     {note: etcddir.Note{Member: 7}, hasData: true, unlisted: true, want: join},
	} {
		if got := beginningOf(c.note, c.hasData, c.epoch, c.unlisted); got != c.want {
			t.Errorf("%s: begins as %d, not %d", name, got, c.want)
		}
	}
}

func TestMembersAreKnownByIDOrElseByNameOrAddress(t *testing.T) {
	oak, elm := netip.MustParseAddr("10.0.0.2"), netip.MustParseAddr("10.0.0.3")
	members := []*etcdserverpb.Member{{ID: 1, Name: "oak", PeerURLs: []string{etcddir.PeerURL(oak)}}, {ID: 2, PeerURLs: []string{etcddir.PeerURL(elm)}}}
	for node, want := range map[agentapi.Candidate]uint64{
		{Name: "oak"}: 1, {Name: "elm", Address: elm}: 2, {Name: "elm"}: 0, {}: 0, {Name: "oak", Address: oak, ID: 9}: 0, {ID: 2}: 2,
	} {
		if got := listed(members, node).GetID(); got != want {
			t.Errorf("%+v is the member %d, not %d", node, got, want)
		}
	}
	if got := initialCluster(members, 2, "elm"); got != "oak=https://10.0.0.2:2380,elm=https://10.0.0.3:2380" {
		t.Errorf("a new member starts with %s", got)
	}
}

func TestALearnerBlocksOthersOnlyForAWhile(t *testing.T) {
	var l learner
	began := time.Now()
	for i, step := range []struct {
		id            uint64
		seconds       time.Duration
		answers, want bool
	}{{1, 0, false, false}, {1, 15, true, false}, {1, 30, false, false}, {1, 40, false, true}, {2, 41, false, false}, {2, 300, true, false}, {2, 350, true, true}} {
		if got := l.stalled(step.id, step.answers, began.Add(step.seconds*time.Second)); got != step.want {
			t.Errorf("step %d: stalled is %t", i, got)
		}
	}
}

func TestAMemberIsOutAfterAMinuteUnlisted(t *testing.T) {
	var d doubt
	began := time.Now()
	for i, step := range []struct {
		id           uint64
		seconds      time.Duration
		listed, want bool
	}{{1, 0, false, false}, {1, 50, true, false}, {1, 70, false, false}, {1, 120, false, false}, {1, 131, false, true}, {2, 132, false, false}} {
		if got := d.confirmed(step.id, step.listed, began.Add(step.seconds*time.Second)); got != step.want {
			t.Errorf("step %d: out is %t", i, got)
		}
	}
}

func TestOnlyControlPlanesOfThisEpochAreVouchedFor(t *testing.T) {
	own, other := netip.MustParseAddr("10.0.0.2"), netip.MustParseAddr("10.0.0.3")
	m := Member{Self: agentapi.Candidate{Name: "oak", Address: own}, ControlPlanes: func() []netip.Addr { return []netip.Addr{own, other} }}
	for candidate, want := range map[agentapi.Candidate]bool{
		{Name: "elm", Address: other}: true, {Name: "elm", Address: other, Epoch: 1}: false,
		{Name: "ash", Address: other.Next()}: false, {Name: "oak", Address: other}: false, {Name: "elm", Address: own}: false,
	} {
		if err := m.mayJoin(candidate, etcddir.Note{}); (err == nil) != want {
			t.Errorf("%+v: %v", candidate, err)
		}
	}
}
