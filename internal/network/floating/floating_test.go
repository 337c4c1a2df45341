package floating

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

var (
	own     = netip.MustParseAddr("192.0.2.1")
	api     = netip.MustParseAddr("192.0.2.100")
	foreign = netip.MustParseAddr("192.0.2.101")
)

// lan gives the host its address and a foreign one, and returns a neighbour.
func lan(t *testing.T) *netns.Namespace {
	host, neighbour := testnet.Host(t), testnet.Namespace(t)
	testnet.IP(t, neighbour, fmt.Sprint("link add eth0 type veth peer name enx0123456789ab netns ", os.Getpid()))
	t.Cleanup(func() { testnet.IP(t, host, "link delete enx0123456789ab") })
	for _, command := range []string{"address add 192.0.2.1/24 dev", "address add 192.0.2.101/32 dev", "link set up"} {
		testnet.IP(t, host, command+" enx0123456789ab")
	}
	testnet.IP(t, neighbour, "address add 192.0.2.2/24 dev eth0")
	testnet.IP(t, neighbour, "link set eth0 up")
	return neighbour
}

func awaitAddress(t *testing.T, address netip.Addr, want bool) {
	t.Helper()
	began, host := time.Now(), testnet.Host(t)
	testnet.Eventually(t, func() error {
		if listing := testnet.IP(t, host, "-4 address"); strings.Contains(listing, address.String()+"/") != want {
			return fmt.Errorf("%s should be there: %t\n%s", address, want, listing)
		}
		return nil
	})
	t.Logf("%s there: %t, after %s", address, want, time.Since(began).Round(10*time.Millisecond))
}

func TestTheKernelTakesWhatIsNotRenewed(t *testing.T) {
	lan(t)
	if _, added, err := set(own, []netip.Addr{api, foreign}); err != nil || !slices.Equal(added, []netip.Addr{api}) {
		t.Fatalf("added %v, %v", added, err)
	}
	awaitAddress(t, api, true)
	awaitAddress(t, api, false)
	_, _, err := set(own, []netip.Addr{api, foreign})
	testnet.Must(t, errors.Join(err, RemoveAll()))
	if listing := testnet.IP(t, testnet.Host(t), "-4 address"); strings.Contains(listing, api.String()) || !strings.Contains(listing, foreign.String()) || strings.Contains(listing, "dynamic") {
		t.Errorf("want only the machine's own addresses, as they were:\n%s", listing)
	}
}

func TestAddressesFollowTheLease(t *testing.T) {
	neighbour := lan(t)
	// It remembers the last holder.
	testnet.IP(t, neighbour, "neighbour add 192.0.2.100 lladdr 02:00:00:00:00:99 nud stale dev eth0")
	server := fake.NewSimpleClientset(&coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: LeaseName},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("dead"), LeaseDurationSeconds: new(int32(2))},
	})
	var away, alone atomic.Bool
	server.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return away.Load(), nil, errors.New("away") })
	holder := &Holder{Leases: server.CoordinationV1(), Node: "m1", LANAddress: own, Alone: alone.Load, Wanted: func() []netip.Addr { return []netip.Addr{api} }}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- holder.Run(ctx) }()

	awaitAddress(t, api, true)
	testnet.Eventually(t, func() error {
		if entry := testnet.IP(t, neighbour, "neighbour show 192.0.2.100"); strings.Contains(entry, "00:99") {
			return fmt.Errorf("the neighbour still has %s", entry)
		}
		return nil
	})
	testnet.Must(t, testnet.Reach(t, neighbour, "tcp", testnet.Echo(t, testnet.Host(t), "192.0.2.100:0")))
	away.Store(true)
	awaitAddress(t, api, false)
	alone.Store(true)
	awaitAddress(t, api, true)
	alone.Store(false)
	awaitAddress(t, api, false)
	away.Store(false)
	awaitAddress(t, api, true)

	stop()
	testnet.Must(t, <-ended)
	lease, err := server.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), LeaseName, metav1.GetOptions{})
	if err != nil || *lease.Spec.HolderIdentity != "" || strings.Contains(testnet.IP(t, testnet.Host(t), "-4 address"), api.String()) {
		t.Errorf("it has not handed over: %v, %v", lease, err)
	}
}
