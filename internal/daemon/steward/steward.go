// Package steward changes a cluster for its commands, and keeps its record true to its Hosts.
// The keeper runs it while there is one, and otherwise every control plane does.
package steward

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/spec"
)

// Seat is the daemon that a steward runs in.
type Seat interface {
	// Lock excludes this daemon's other changes.
	Lock(context.Context) (unlock func(), err error)
	// Record is the one that was last stored.
	Record() record.Record
	// Change stores what a function makes of it, and sees that every control plane gets that.
	Change(context.Context, func(*record.Record) error) error
	Sandboxes
}

// Sandboxes is a keeper's part in a change.
type Sandboxes interface {
	// Prepare opens the ports of a description that is not yet stored.
	Prepare(wanted, before *spec.Cluster) error
	// Keep stores a description that a command has sent.
	Keep(*spec.Cluster) error
	// TakeUp starts and stops what a stored description says.
	TakeUp(ctx context.Context, before, wanted *spec.Cluster) error
	// Runs reports whether a sandbox does.
	Runs(name string) bool
	// Holders returns the keys of a description's sandboxes.
	Holders(*spec.Cluster, revocation.List) []identity.Holder
	// HostGone tells that a Host was deleted, which may have been a sandbox's.
	HostGone()
	// CutAPI ends the API's connections through the keeper.
	CutAPI() error
}

// NoSandboxes is that part for a seat on a machine.
type NoSandboxes struct{}

// Prepare has nothing to open.
func (NoSandboxes) Prepare(_, _ *spec.Cluster) error { return nil }

// Keep leaves it to the record.
func (NoSandboxes) Keep(*spec.Cluster) error { return nil }

// TakeUp has nothing to start.
func (NoSandboxes) TakeUp(context.Context, *spec.Cluster, *spec.Cluster) error { return nil }

// Runs is false.
func (NoSandboxes) Runs(string) bool { return false }

// Holders returns none.
func (NoSandboxes) Holders(*spec.Cluster, revocation.List) []identity.Holder { return nil }

// HostGone does nothing.
func (NoSandboxes) HostGone() {}

// CutAPI leaves it to the control planes, which follow the record.
func (NoSandboxes) CutAPI() error { return nil }

// Steward is safe for concurrent use.
type Steward struct {
	seat        Seat
	reach       reach.Cluster
	keys        identity.AuthorityDir
	releasesDir string
	hostsClient func() (client.WithWatch, error)
}

// New returns the steward of a daemon that has the cluster's keys, and releases in a folder.
func New(seat Seat, way reach.Cluster, keys identity.AuthorityDir, releasesDir string) *Steward {
	s := &Steward{seat: seat, reach: way, keys: keys, releasesDir: releasesDir}
	s.hostsClient = sync.OnceValues(s.newHostsClient)
	return s
}

// Services are for the time in which this steward's seat may write the record.
func (s *Steward) Services() []service.Service {
	return []service.Service{
		{Name: "machines' Hosts", Run: s.followHosts},
		{Name: "guard of a pause", Run: s.removeWakeGuard},
		service.Every(time.Minute, "revocations", s.UpdateRevocations),
		service.Every(10*time.Second, "unnamed certificates", s.replaceUnnamed),
	}
}

func (s *Steward) cluster() *spec.Cluster { return s.seat.Record().Cluster() }

// change also revokes whatever node or key the change takes out of the description.
func (s *Steward) change(ctx context.Context, change func(*record.Record) error) error {
	return s.seat.Change(ctx, func(stored *record.Record) error {
		if err := change(stored); err != nil {
			return err
		}
		cluster := stored.Cluster()
		stored.Revoked = stored.Revoked.With(append(s.seat.Holders(cluster, stored.Revoked), identity.MachineHolders(cluster)...), time.Now())
		return nil
	})
}
