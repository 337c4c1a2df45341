package depot

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/imageapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/download"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rack is a keeper's depot and those of three control planes.
type rack struct {
	t         *testing.T
	authority *pki.Authority
	detached  atomic.Bool
	mu        sync.Mutex
	ledger    []byte
	keeper    *member
	machines  []*member
}

type member struct {
	*Replica
	rack     *rack
	address  netip.AddrPort
	releases string
	noQuorum atomic.Bool
	stop     func()
}

func (m *member) Get(context.Context) ([]byte, int64, error) {
	if m.noQuorum.Load() {
		return nil, 0, errors.New("no quorum")
	}
	m.rack.mu.Lock()
	defer m.rack.mu.Unlock()
	return m.rack.ledger, 1, nil
}

func (m *member) Change(_ context.Context, change func([]byte) ([]byte, error)) error {
	m.rack.mu.Lock()
	defer m.rack.mu.Unlock()
	value, err := change(m.rack.ledger)
	if err == nil && value != nil {
		m.rack.ledger = value
	}
	return err
}

func (r *rack) credentials(user string) func() (*tls.Config, error) {
	return func() (*tls.Config, error) {
		pair, err := r.authority.Issue(pki.Subject{User: user}, time.Now(), time.Hour)
		certificate, invalid := pair.TLS()
		return &tls.Config{RootCAs: r.authority.Pool(), Certificates: []tls.Certificate{certificate}}, errors.Join(err, invalid)
	}
}

func newRack(t *testing.T) *rack {
	keys := identity.AuthorityDir(t.TempDir())
	must(t, keys.Ensure(time.Now()))
	authority, err := keys.Cluster()
	must(t, err)
	r := &rack{t: t, authority: authority}
	r.keeper = r.start(true)
	for range 3 {
		r.machines = append(r.machines, r.start(false))
	}
	return r
}

func (r *rack) start(isKeeper bool) *member {
	t := r.t
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	m := &member{rack: r, address: netip.MustParseAddrPort(listener.Addr().String()), releases: t.TempDir()}
	m.Replica = &Replica{Store: store.Store(t.TempDir()), Ledger: m, Keeper: func() (address netip.AddrPort) {
		if !r.detached.Load() {
			address = r.keeper.address
		}
		return address
	}}
	config := registry.Config{CacheDir: t.TempDir(), ClusterDir: string(m.Store), ReleaseDir: m.releases}
	must(t, os.WriteFile(filepath.Join(m.releases, "pause"), nil, 0o600))
	depot := Depot{
		Authority: r.authority, Address: m.address.Addr(), Blobs: m.Store.Blobs(), ReleasesDir: m.releases,
		Catalog: func(context.Context) (store.Catalog, error) { return m.Store.Catalog() },
		Record: func() record.Record {
			return record.Record{Machines: []spec.Machine{{Node: spec.Node{Name: "m", Role: spec.ControlPlane}}, {Node: spec.Node{Name: "w", Role: spec.Worker}}}}
		},
	}
	if !isKeeper {
		m.Peers = Peers{TLS: r.credentials(identity.AgentPrefix + "m"), Addresses: func() (addresses []netip.AddrPort) {
			for _, other := range append([]*member{r.keeper}, r.machines...) {
				if other != m {
					addresses = append(addresses, other.address)
				}
			}
			return addresses
		}}
		config.Loaded, depot.Catalog, depot.Peers = m.Replica, m.Agreed, m.Peers
	}
	depot.Images, err = registry.New(config)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = depot.Serve(ctx, listener) })
	m.stop = func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(m.stop)
	return m
}

// get asks as a worker's agent.
func (m *member) get(path string) (answer string, err error) {
	err = Peers{TLS: m.rack.credentials(identity.AgentPrefix + "w")}.askOne(m.rack.t.Context(), m.address, path, func(content io.Reader) error {
		data, err := io.ReadAll(content)
		answer = string(data)
		return err
	})
	return answer, err
}

// stage makes an image of one blob.
func stage(t *testing.T, content string) (blob.Dir, store.Catalog) {
	staging := blob.Dir(t.TempDir())
	stored, err := staging.PutBytes([]byte(content))
	must(t, err)
	return staging, store.Catalog{{Pin: image.Pin{Name: "example.test/app:1", Digest: stored.Digest}, Blobs: []digest.Digest{stored.Digest}}}
}

func TestLoadedImagesOutlastTheKeeperAndAnyControlPlane(t *testing.T) {
	r, ctx := newRack(t), t.Context()
	first, second, behind := r.machines[0], r.machines[1], r.machines[2]
	staging, images := stage(t, "layer")
	id := images[0].Digest.String()
	must(t, errors.Join(r.keeper.Store.Import(staging, images), r.keeper.Store.Save(images)))
	must(t, errors.Join(first.FollowKeeper(ctx), first.CatchUp(ctx), second.CatchUp(ctx)))
	r.keeper.stop()
	first.stop()

	behind.noQuorum.Store(true)
	if pins, err := behind.get(image.PinsPath); !strings.Contains(pins, id) {
		t.Errorf("one that is behind lists %s, %v", pins, err)
	}
	if content, err := behind.get("/v2/app/blobs/" + id + "?ns=example.test"); content != "layer" {
		t.Errorf("one that is behind serves %q, %v", content, err)
	}
	second.noQuorum.Store(true)
	if pins, err := behind.get(image.PinsPath); err == nil {
		t.Errorf("with no quorum, it lists %s", pins)
	}
	for _, path := range []string{catalogPath, blobsPath + id} {
		if _, err := second.get(path); err == nil || !strings.Contains(err.Error(), "403") {
			t.Errorf("a worker asks for %s, and gets %v", path, err)
		}
	}
}

func TestAWithdrawnImageGivesWayToTheOneBefore(t *testing.T) {
	r, ctx := newRack(t), t.Context()
	r.detached.Store(true)
	mux := http.NewServeMux()
	r.machines[0].Handle(mux)
	server := httptest.NewServer(mux)
	defer server.Close()
	peer := rpc.Peer{Client: server.Client(), URL: server.URL}
	// expect has every control plane catch up, and counts the blobs that the last one keeps.
	expect := func(want store.Catalog, blobs int) {
		t.Helper()
		for _, machine := range r.machines {
			must(t, machine.CatchUp(ctx))
		}
		kept, _ := os.ReadDir(string(r.machines[2].Store.Blobs()))
		if got, err := imageapi.List.Call(ctx, peer, rpc.Nothing{}); err != nil || !slices.Equal(got.Pins("", ""), want.Pins("", "")) || len(kept) != blobs {
			t.Errorf("got %v with %d blobs, %v; want %v with %d", got, len(kept), err, want, blobs)
		}
	}
	add := func(content string) store.Catalog {
		staging, images := stage(t, content)
		if imageapi.Add(ctx, peer, images, staging, nil, io.Discard) == nil {
			t.Error("an image was listed without its blob")
		}
		must(t, imageapi.Add(ctx, peer, images, staging, images.Blobs(), io.Discard))
		return images
	}
	good := add("good")
	must(t, r.machines[1].settle(ctx, imageapi.Verdict{Taken: good}))
	expect(good, 1)
	bad := add("bad")
	expect(bad, 2)
	must(t, r.machines[1].settle(ctx, imageapi.Verdict{Withdrawn: bad}))
	expect(good, 1)
	if _, err := imageapi.Remove.Call(ctx, peer, []string{good[0].Name, "unknown"}); err == nil {
		t.Error("an unknown image was removed")
	}
	expect(good, 1)
	_, err := imageapi.Remove.Call(ctx, peer, []string{good[0].Name})
	must(t, err)
	expect(nil, 0)
}

func TestAReleaseComesFromWhicheverControlPlaneHasIt(t *testing.T) {
	r := newRack(t)
	id, err := release.ID()
	must(t, err)
	must(t, disk.WriteFile(filepath.Join(r.machines[2].releases, id, release.Executable), []byte("program"), 0o600))
	credentials, err := r.credentials(identity.AgentPrefix + "w")()
	must(t, err)
	source, into := download.Source{Client: &http.Client{Transport: &http.Transport{TLSClientConfig: credentials}}}, filepath.Join(t.TempDir(), "raftup")
	releases := "https://" + r.machines[0].address.String() + agentapi.ProgramsPath + "/releases/"
	if err := source.Program(t.Context(), releases+strings.Repeat("0", len(id))+"/raftup", into); !errors.Is(err, download.ErrNotFound) {
		t.Errorf("a release that none has gives %v", err)
	}
	must(t, source.Program(t.Context(), releases+id+"/raftup", into))
}
