package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"testing"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

// copiedCredentials are a node's key and certificates, used from the control plane's network. Their connections stay open.
type copiedCredentials struct {
	cluster *harness.Cluster
	node    string
	dir     identity.CredentialsDir
	clients map[identity.Purpose]*http.Client
}

var clientPurposes = []identity.Purpose{identity.ForKubelet, identity.ForProxy, identity.ForAgent}

func copyCredentials(t *testing.T, c *harness.Cluster, node string, from identity.CredentialsDir) *copiedCredentials {
	t.Helper()
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, os.DirFS(string(from))))
	return &copiedCredentials{cluster: c, node: node, dir: identity.CredentialsDir(dir), clients: map[identity.Purpose]*http.Client{}}
}

func (k *copiedCredentials) client(t *testing.T, purpose identity.Purpose) *http.Client {
	t.Helper()
	if k.clients[purpose] == nil {
		trusted, err := pki.LoadPool(k.dir.Authority())
		harness.Must(t, err)
		pair, err := pki.LoadPair(k.dir.Pair(purpose))
		harness.Must(t, err)
		k.clients[purpose] = &http.Client{Timeout: harness.Patience, Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: trusted, Certificates: []tls.Certificate{*pair}}, DialContext: k.dial,
		}}
	}
	return k.clients[purpose]
}

func (k *copiedCredentials) dial(ctx context.Context, protocol, address string) (net.Conn, error) {
	pid, err := k.cluster.Folder.Sandbox("control-plane").PID()
	if err != nil {
		return nil, err
	}
	network, err := netns.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	defer network.Close()
	return network.Dial(ctx, protocol, netip.MustParseAddrPort(address))
}

// hangUp is for connections whose other end has lost its network.
func (k *copiedCredentials) hangUp() { clear(k.clients) }

func (k *copiedCredentials) url(t *testing.T, port uint16, path string) string {
	return fmt.Sprintf("https://%s:%d%s", k.cluster.Spec(t).ControlPlane().Address, port, path)
}

func (k *copiedCredentials) require(t *testing.T, status int, purpose identity.Purpose, url string) {
	t.Helper()
	response, err := k.client(t, purpose).Get(url)
	harness.Must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != status {
		t.Errorf("the %s certificate of %s got %s from %s, want %d: %.200s", purpose, k.node, response.Status, url, status, body)
	}
}

// requireEverywhere asks the API server with each of the given certificates, or with all, and the registry.
func (k *copiedCredentials) requireEverywhere(t *testing.T, status int, purposes ...identity.Purpose) {
	t.Helper()
	if purposes == nil {
		purposes = clientPurposes
	}
	for _, purpose := range purposes {
		k.require(t, status, purpose, k.url(t, nodefs.APIPort, "/api"))
		if purpose == identity.ForAgent {
			k.require(t, status, purpose, fmt.Sprintf("https://%s:%d/v2/", k.cluster.Spec(t).Network.Gateway(), nodefs.RegistryPort))
		}
	}
}

// renew returns further certificates for the same key.
func (k *copiedCredentials) renew(t *testing.T) (*copiedCredentials, error) {
	t.Helper()
	renewed := copyCredentials(t, k.cluster, k.node, k.dir)
	key, err := k.dir.NodeKey()
	harness.Must(t, err)
	server := rpc.Peer{Client: k.client(t, identity.ForKubelet), URL: k.url(t, nodefs.JoinPort, "")}
	return renewed, renewed.dir.RenewNode(t.Context(), identity.Join(server, k.node, key))
}

func (k *copiedCredentials) requireNoRenewal(t *testing.T) {
	t.Helper()
	_, err := k.renew(t)
	if refusal, refused := errors.AsType[*rpc.Error](err); !refused || refusal.Status != http.StatusForbidden {
		t.Errorf("the key of %s got %v from the join endpoint, want a refusal", k.node, err)
	}
}
