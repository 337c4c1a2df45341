package keeper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/resolver"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/home"
)

// The calls that the CLI can make. A cluster keeps the release that made it, so
// any later CLI may be the caller: a call never changes, and new ones get new paths.
var (
	// Apply makes the keeper read the cluster's description again, and make it true.
	Apply = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/v1/apply"}
	// CheckDNS fails unless the kube-dns Service answers on the named node.
	CheckDNS = rpc.Method[string, rpc.Nothing]{Path: "/v1/check-dns"}
)

// Connect returns the keeper of a cluster. It dials at each call.
func Connect(folder home.Cluster) rpc.Peer {
	dial := func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
		err = withShortPath(folder.Socket(), func(path string) error {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
			return err
		})
		return conn, err
	}
	return rpc.Peer{Client: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}, URL: "http://keeper"}
}

// withShortPath gets around the limit of 108 bytes on a socket's path.
func withShortPath(socket string, use func(path string) error) error {
	dir, err := os.Open(filepath.Dir(socket))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(socket)))
}

// serveControl relies on the cluster's folder, which only root can enter, to keep others out.
func (k *keeper) serveControl(ctx context.Context) error {
	if err := os.Remove(k.folder.Socket()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var listener *net.UnixListener
	if err := withShortPath(k.folder.Socket(), func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		return err
	}); err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false) // The short path no longer leads there.
	mux := http.NewServeMux()
	Apply.Handle(mux, func(ctx context.Context, _ rpc.Nothing) (rpc.Nothing, error) { return rpc.Nothing{}, k.apply(ctx) })
	CheckDNS.Handle(mux, func(ctx context.Context, node string) (rpc.Nothing, error) {
		return rpc.Nothing{}, k.checkDNS(ctx, node)
	})
	k.handleImages(mux)
	k.handleMachines(mux)
	k.handlePauses(mux)
	return rpc.Serve(ctx, listener, mux)
}

func (k *keeper) checkDNS(ctx context.Context, name string) error {
	cluster := k.cluster()
	if cluster.Machine(name) != nil {
		_, err := callMachine(ctx, k, name, tunnel.CheckDNS, rpc.Nothing{})
		return err
	}
	node, err := cluster.Node(name)
	if err != nil {
		return err
	}
	init, err := k.folder.Sandbox(node.Name).Open()
	if err != nil {
		return err
	}
	defer init.Close()
	network, err := netns.Open(fmt.Sprintf("/proc/%d/ns/net", init.PID))
	if err != nil {
		return err
	}
	defer network.Close()
	return resolver.CheckClusterDNS(ctx, network, cluster.Network)
}
