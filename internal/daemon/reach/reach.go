// Package reach calls a cluster's API and agents, for the daemons that hold its authority.
package reach

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	// APIPatience is how long one question to a starting API server may take.
	APIPatience = 10 * time.Second
	// AgentPatience is how long a question to an agent may take.
	AgentPatience = 5 * time.Second
)

// Cluster is a way into the cluster's network.
type Cluster struct {
	Authority *pki.Authority
	// Dial connects to an address in it, and DialAPI to an API server.
	Dial    func(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error)
	DialAPI func(context.Context) (net.Conn, error)
}

// Through leads to one control plane's API server, and past any balancer.
func (c Cluster) Through(controlPlane netip.Addr) Cluster {
	c.DialAPI = func(ctx context.Context) (net.Conn, error) {
		return c.Dial(ctx, "tcp", netip.AddrPortFrom(controlPlane, nodefs.APIPort))
	}
	return c
}

// issue makes a certificate that never leaves the daemon's memory, and so needs no renewal.
func (c Cluster) issue(subject pki.Subject) (pki.Pair, error) {
	authority := c.Authority.Certificate
	return c.Authority.Issue(subject, authority.NotBefore, authority.NotAfter.Sub(authority.NotBefore))
}

// Certificate is such a one.
func (c Cluster) Certificate(subject pki.Subject) (tls.Certificate, error) {
	pair, err := c.issue(subject)
	if err != nil {
		return tls.Certificate{}, err
	}
	return pair.TLS()
}

// REST reaches the API as the given user.
func (c Cluster) REST(name string, groups ...string) (*rest.Config, error) {
	pair, err := c.issue(pki.Subject{User: name, Groups: groups})
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            "https://kubernetes",
		TLSClientConfig: rest.TLSClientConfig{CAData: c.Authority.PEM(), CertData: pair.Certificate, KeyData: pair.Key},
		Dial:            func(ctx context.Context, _, _ string) (net.Conn, error) { return c.DialAPI(ctx) },
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, nil },
		QPS:             -1,
	}, nil
}

// AwaitAPI is REST, once the API server is ready.
func (c Cluster) AwaitAPI(ctx context.Context, name string, groups ...string) (*rest.Config, error) {
	api, err := c.REST(name, groups...)
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfig(api)
	if err != nil {
		return nil, err
	}
	return api, AwaitAnswer(ctx, func(ctx context.Context) error { return apistate.Ready(ctx, client.RESTClient()) })
}

// CheckAPI fails unless the API server is ready now.
func (c Cluster) CheckAPI(ctx context.Context) error {
	api, err := c.REST(identity.Keeper)
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(api)
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(client.Transport)
	server, err := discovery.NewDiscoveryClientForConfigAndClient(api, client)
	if err != nil {
		return err
	}
	return apistate.Ready(ctx, server.RESTClient())
}

// AwaitAddons returns once the roles and kinds of the cluster's add-ons exist, and the API server is ready.
// It asks seldom, since each question takes CPU time from a start, which does not wait for its callers.
func (c Cluster) AwaitAddons(ctx context.Context, cluster func() *spec.Cluster) error {
	api, err := c.REST(identity.Keeper, user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	api.Timeout = APIPatience
	client, err := corev1client.NewForConfig(api)
	if err != nil {
		return err
	}
	if err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		mark, err := client.ConfigMaps(metav1.NamespaceSystem).Get(ctx, spec.AddonsMark, metav1.GetOptions{})
		return err == nil && cluster().HasAddons(mark.Data[spec.AddonsMark]), nil
	}); err != nil {
		return err
	}
	return AwaitAnswer(ctx, func(ctx context.Context) error { return apistate.Ready(ctx, client.RESTClient()) })
}

// AwaitAnswer repeats a question to a starting API server until it succeeds.
func AwaitAnswer(ctx context.Context, ask func(context.Context) error) error {
	return service.Await(ctx, func(ctx context.Context) bool {
		ctx, cancel := context.WithTimeout(ctx, APIPatience)
		defer cancel()
		return ask(ctx) == nil
	})
}

// Agent reaches a node's agent.
func (c Cluster) Agent(node spec.Node) (rpc.Peer, error) {
	certificate, err := c.Certificate(pki.Subject{User: identity.Keeper})
	address := netip.AddrPortFrom(node.Address, nodefs.AgentPort)
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			// A machine that is away refuses nothing, and the kernel would wait two minutes.
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			return c.Dial(ctx, network, address)
		},
		DisableKeepAlives:     true,
		ExpectContinueTimeout: time.Minute,
		TLSClientConfig:       &tls.Config{RootCAs: c.Authority.Pool(), Certificates: []tls.Certificate{certificate}},
	}
	return rpc.Peer{Client: &http.Client{Transport: transport}, URL: "https://" + address.String()}, err
}

// Call makes one call to a node's agent, within a limit.
func Call[Request, Reply any](ctx context.Context, c Cluster, limit time.Duration, node spec.Node, method rpc.Method[Request, Reply], request Request) (reply Reply, err error) {
	agent, err := c.Agent(node)
	if err != nil {
		return reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return method.Call(ctx, agent, request)
}

// CallAny tries the nodes in turn, until one succeeds.
func CallAny[Request, Reply any](ctx context.Context, c Cluster, limit time.Duration, nodes []spec.Node, method rpc.Method[Request, Reply], request Request) (reply Reply, err error) {
	err = errors.New("no control plane runs")
	for _, node := range nodes {
		if node.Stopped {
			continue
		}
		// One that is frozen must not use up a long limit.
		if _, err = Call(ctx, c, AgentPatience/2, node, agentapi.Echo, nil); err != nil {
			continue
		} else if reply, err = Call(ctx, c, limit, node, method, request); err == nil {
			break
		}
	}
	return reply, err
}
