// Package revocation says which of a cluster's certificates no longer count.
package revocation

import (
	"path/filepath"
	"slices"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/linux/disk"
)

const (
	// Format is the version of the stored form of List.
	Format = 1
	// MaxRevoked keeps the list within the size of one of the API server's match conditions.
	MaxRevoked = 500
	// memory outlasts every certificate that was issued before a revocation, with a day for a clock that was set back.
	memory = identity.LeafLifetime + 24*time.Hour
)

// List is written by the keeper alone.
type List struct {
	FormatVersion int `json:"formatVersion"`
	// Members are the cluster's nodes. One that leaves them is revoked.
	Members []Member  `json:"members"`
	Revoked []Revoked `json:"revoked,omitempty"`
	// IncompleteUntil is set while a valid certificate may be missing from Revoked: the list
	// overflowed, was lost, or is younger than the cluster. Until then only Members' certificates count.
	IncompleteUntil time.Time `json:"incompleteUntil,omitzero"`
}

// Member is a node of the cluster.
type Member struct {
	identity.Holder
	// Unnamed is set for a machine that may still use certificates without its group.
	Unnamed bool `json:"unnamed,omitempty"`
}

// Revoked is a former member, whose certificates have all expired by Until.
type Revoked struct {
	Member
	Until time.Time `json:"until"`
}

// File is where the list is kept, beside the keys that signed what it revokes.
func File(dir identity.AuthorityDir) string { return filepath.Join(string(dir), "revoked.json") }

// Load reads the stored list.
func Load(dir identity.AuthorityDir) (List, error) {
	list, err := disk.ReadJSON[List](File(dir), Format)
	if err != nil {
		return List{}, err
	}
	return *list, nil
}

// Rebuilt returns the list of a cluster that has issued certificates and has no record of them.
func Rebuilt(machines []identity.Holder, now time.Time) List {
	list := List{FormatVersion: Format, IncompleteUntil: forgetAt(now)}
	for _, machine := range machines {
		list.Members = append(list.Members, Member{Holder: machine, Unnamed: true})
	}
	return list
}

func forgetAt(now time.Time) time.Time { return now.Add(memory).UTC().Truncate(time.Second) }

// With returns the list for a cluster that now has these nodes. A revoked one is
// among them only if its removal was undone, or an administrator has admitted that very key again.
func (l List) With(nodes []identity.Holder, now time.Time) List {
	next := List{FormatVersion: Format}
	if now.Before(l.IncompleteUntil) {
		next.IncompleteUntil = l.IncompleteUntil
	}
	for _, node := range nodes {
		next.Members = append(next.Members, Member{Holder: node, Unnamed: next.Incomplete() && l.wasUnnamed(node)})
	}
	for _, revoked := range l.Revoked {
		if now.Before(revoked.Until) && !slices.Contains(nodes, revoked.Holder) {
			next.Revoked = append(next.Revoked, revoked)
		}
	}
	for _, member := range l.Members {
		if !slices.Contains(nodes, member.Holder) {
			next.Revoked = append(next.Revoked, Revoked{Member: member, Until: forgetAt(now)})
		}
	}
	for ; len(next.Revoked) > MaxRevoked; next.Revoked = next.Revoked[1:] {
		if oldest := next.Revoked[0]; oldest.Until.After(next.IncompleteUntil) {
			next.IncompleteUntil = oldest.Until
		}
	}
	return next
}

func (l List) wasUnnamed(node identity.Holder) bool {
	unnamed := Member{Holder: node, Unnamed: true}
	return slices.Contains(l.Members, unnamed) || slices.ContainsFunc(l.Revoked, func(revoked Revoked) bool { return revoked.Member == unnamed })
}

// WithNamed returns the list once a member has given up its unnamed certificates.
func (l List) WithNamed(node string) List {
	l.Members = slices.Clone(l.Members)
	for i := range l.Members {
		l.Members[i].Unnamed = l.Members[i].Unnamed && l.Members[i].Node != node
	}
	return l
}

// Incomplete reports whether only the members' certificates count.
func (l List) Incomplete() bool { return !l.IncompleteUntil.IsZero() }

// Member finds the holder of a name.
func (l List) Member(node string) (identity.Holder, bool) {
	if i := slices.IndexFunc(l.Members, func(member Member) bool { return member.Node == node }); i >= 0 {
		return l.Members[i].Holder, true
	}
	return identity.Holder{}, false
}

// Unnamed lists the machines that may still use certificates without their group.
func (l List) Unnamed() (nodes []string) {
	for _, member := range l.Members {
		if member.Unnamed {
			nodes = append(nodes, member.Node)
		}
	}
	return nodes
}

// MayRenew is false also for a second key under a member's name, whose certificates its removal would miss.
func (l List) MayRenew(holder identity.Holder) bool {
	if member, found := l.Member(holder.Node); found {
		return member == holder
	}
	return !l.refusesGroup(holder.Group())
}
