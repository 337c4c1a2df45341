package keeperapi

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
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

	// QuorumPath answers with success only on a control plane that has a quorum, which it waits for no longer than QuorumPatience.
	QuorumPath     = "/quorum"
	QuorumPatience = 3 * time.Second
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

// dialFirst prefers a control plane that has a quorum. A handshake alone would also do for one that is cut off from the others.
func dialFirst(ctx context.Context, config *tls.Config, machines []spec.Machine) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	var (
		mu         sync.Mutex
		best       net.Conn
		bestIsWell bool
		dials      sync.WaitGroup
		causes     = make([]error, len(machines))
	)
	for i, machine := range machines {
		dials.Go(func() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Duration(i) * headStart):
			}
			conn, isWell, err := dialOne(ctx, config, machine, len(machines) > 1)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				causes[i] = fmt.Errorf("%s: %w", machine.Name, err)
				return
			} else if best == nil || isWell && !bestIsWell {
				best, conn, bestIsWell = conn, best, isWell
			}
			if conn != nil {
				conn.Close()
			}
			if isWell {
				cancel()
			}
		})
	}
	if dials.Wait(); best == nil {
		return nil, errors.Join(append([]error{errors.New("no control plane answers; if they have all changed, run `raftup connect` again")}, causes...)...)
	}
	return best, nil
}

// dialOne asks for the quorum only if there is a choice.
func dialOne(ctx context.Context, config *tls.Config, machine spec.Machine, ask bool) (_ net.Conn, isWell bool, err error) {
	// A control plane that loses power must not leave a call waiting for good.
	dialer := tls.Dialer{Config: config, NetDialer: &net.Dialer{
		Timeout: QuorumPatience, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 5},
	}}
	conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(machine.LANAddress, nodefs.ManagementPort).String())
	if err != nil || !ask {
		return conn, err == nil, err
	}
	spare := context.AfterFunc(ctx, func() { conn.Close() })
	var response *http.Response
	if _, err = fmt.Fprintf(conn, "HEAD %s HTTP/1.1\r\nHost: control-plane\r\n\r\n", QuorumPath); err == nil {
		response, err = http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodHead})
	}
	if !spare() || err != nil {
		conn.Close()
		return nil, false, cmp.Or(err, context.Cause(ctx))
	}
	return conn, response.StatusCode == http.StatusOK, response.Body.Close()
}
