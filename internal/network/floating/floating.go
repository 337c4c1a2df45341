// Package floating keeps addresses on whichever of the control planes' machines holds a Lease, and announces them by ARP.
package floating

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"raftup.dev/raftup/internal/base/service"
)

// LeaseName is that of the Lease in kube-system.
const LeaseName = "raftup-floating"

const (
	// leaseDuration is how long the others wait for a holder that has gone silent.
	leaseDuration = 6 * time.Second
	// tenure is how long one renewal lets it keep the addresses. It outlasts an election in etcd.
	tenure      = 5 * time.Second
	retryPeriod = 700 * time.Millisecond
	// requestLimit lets a request that was lost with etcd's leader be made again within the tenure.
	requestLimit = 1500 * time.Millisecond

	refreshInterval = time.Second
	// A new address is announced at each of the first refreshes, since a broadcast can be lost, and then now and again.
	firstAnnouncements, announceEvery = 5, 10
)

// Holder stands for the Lease, on one machine.
type Holder struct {
	// Leases must lead to the node's own API server, so that a node without a working one gives way.
	Leases coordinationclient.LeasesGetter
	Node   string
	// LANAddress is the machine's own on the interface that gets the addresses.
	LANAddress netip.Addr
	// Alone is true while no other machine could take over. The addresses then stay, whatever becomes of the API.
	Alone func() bool
	// Wanted is asked each second, and after Wake.
	Wanted func() []netip.Addr
	// Moved, if set, is called after the machine has gained or lost addresses.
	Moved func()

	// until is the end of the tenure.
	until   atomic.Pointer[time.Time]
	changed chan struct{}
	once    sync.Once
}

// Holds reports whether the addresses belong on this machine now.
func (h *Holder) Holds() bool {
	until := h.until.Load()
	return h.Alone() || until != nil && time.Now().Before(*until)
}

func (h *Holder) wakeUps() chan struct{} {
	h.once.Do(func() { h.changed = make(chan struct{}, 1) })
	return h.changed
}

// Wake has Wanted asked again at once.
func (h *Holder) Wake() { service.Wake(h.wakeUps()) }

// Run ends with ctx. It then hands the addresses over, or leaves them to the next agent if it is alone.
func (h *Holder) Run(ctx context.Context) error {
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: timedLock{&resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: LeaseName},
			Client:    h.Leases, LockConfig: resourcelock.ResourceLockConfig{Identity: h.Node},
		}, h},
		LeaseDuration: leaseDuration, RenewDeadline: tenure, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	var standing sync.WaitGroup
	defer standing.Wait()
	standing.Go(func() {
		// It would log each attempt for as long as the API is away.
		for ctx := klog.NewContext(ctx, logr.Discard()); ctx.Err() == nil; {
			elector.Run(ctx)
		}
	})
	h.keep(ctx)
	if h.Alone() {
		return nil
	}
	return RemoveAll()
}

// keep goes by the clock and not by the elector, which takes seconds to notice that it has been frozen.
func (h *Holder) keep(ctx context.Context) {
	var had []netip.Addr
	var lastFailure string
	for age := 0; ; age++ {
		var wanted []netip.Addr
		if h.Holds() {
			wanted = h.Wanted()
		}
		link, added, err := set(h.LANAddress, wanted)
		if len(added) > 0 || !slices.Equal(had, wanted) {
			slog.Info("the machine's floating addresses have changed", "addresses", wanted)
			if had, age = wanted, 0; h.Moved != nil {
				h.Moved()
			}
		}
		if link != nil && (age < firstAnnouncements || age%announceEvery == 0) {
			err = errors.Join(err, announce(link, wanted))
		}
		if err != nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			slog.Error("cannot keep the floating addresses", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-h.wakeUps():
		case <-time.After(refreshInterval):
		}
	}
}

// timedLock bounds each request, and begins a tenure with each write that succeeds.
type timedLock struct {
	resourcelock.Interface
	holder *Holder
}

func (l timedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	return l.Interface.Get(ctx)
}

func (l timedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l timedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l timedLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	until, held := time.Now().Add(tenure), l.holder.Holds()
	if record.HolderIdentity != l.Identity() {
		l.holder.until.Store(nil)
		return send(ctx, record)
	}
	if err := send(ctx, record); err != nil {
		return err
	}
	if l.holder.until.Store(&until); !held {
		l.holder.Wake()
	}
	return nil
}
