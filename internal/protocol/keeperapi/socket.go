package keeperapi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
)

// prefix begins every path, so that a keeper of another release finds none of them.
func prefix() string {
	id, _ := release.ID() // Without /proc, no cluster runs.
	return "/" + id
}

// Connect returns the keeper of a cluster, or its control planes if it has none. It dials at each call.
func Connect(folder home.Cluster) rpc.Peer {
	if cluster, err := folder.Load(); err == nil && cluster.Detached {
		return ConnectTo(folder, cluster.ControlPlaneMachines()...)
	}
	dial := func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
		err = withShortPath(folder.Socket(), func(path string) error {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
			return err
		})
		return conn, err
	}
	return rpc.Peer{
		Client: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}}, URL: "http://keeper" + prefix(),
		Unknown: fmt.Sprintf("cluster %[1]q runs another raftup, whose executable is gone: run `raftup stop --name %[1]s`, and this one takes over at the next start", folder.Name),
	}
}

// Serve answers calls until ctx ends. It relies on the cluster's folder, which only its owner can enter, to keep others out.
func Serve(ctx context.Context, folder home.Cluster, calls *http.ServeMux) error {
	if err := os.Remove(folder.Socket()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var listener *net.UnixListener
	if err := withShortPath(folder.Socket(), func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		return err
	}); err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false) // The short path no longer leads there.
	return rpc.Serve(ctx, listener, http.StripPrefix(prefix(), calls))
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
