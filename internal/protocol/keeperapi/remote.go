package keeperapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	// headStart is how long a control plane has to answer before the next is tried too.
	headStart    = 300 * time.Millisecond
	dialPatience = 10 * time.Second
)

// ConnectTo returns whichever of some control planes answers, the earlier ones first. It calls as the administrator.
func ConnectTo(folder home.Cluster, machines ...spec.Machine) rpc.Peer {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		api, err := clientcmd.BuildConfigFromFlags("", folder.Kubeconfig())
		if err != nil {
			return nil, err
		}
		api.NextProtos = []string{"http/1.1"}
		config, err := rest.TLSConfigFor(api)
		if err != nil {
			return nil, err
		}
		return dialFirst(ctx, config, machines)
	}
	return rpc.Peer{
		Client: &http.Client{Transport: &http.Transport{DialTLSContext: dial, DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}}, URL: "https://control-plane",
		Unknown: fmt.Sprintf("cluster %q runs on machines alone, and this needs the computer that hosts its sandboxes, or a later release", folder.Name),
	}
}

// dialFirst goes by the handshake, since the kernel accepts connections for a program that is frozen.
func dialFirst(ctx context.Context, config *tls.Config, machines []spec.Machine) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	var (
		first  atomic.Pointer[net.Conn]
		dials  sync.WaitGroup
		causes = make([]error, len(machines))
	)
	// A control plane that loses power must not leave a call waiting for good.
	dialer := tls.Dialer{Config: config, NetDialer: &net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 5}}}
	for i, machine := range machines {
		dials.Go(func() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Duration(i) * headStart):
			}
			conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(machine.LANAddress, nodefs.ManagementPort).String())
			if err != nil {
				causes[i] = fmt.Errorf("%s: %w", machine.Name, err)
			} else if first.CompareAndSwap(nil, &conn) {
				cancel()
			} else {
				conn.Close()
			}
		})
	}
	if dials.Wait(); first.Load() == nil {
		return nil, errors.Join(append([]error{errors.New("no control plane answers")}, causes...)...)
	}
	return *first.Load(), nil
}
