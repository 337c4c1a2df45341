package keeper

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

func (k *keeper) keys() identity.AuthorityDir { return identity.AuthorityDir(k.folder.AuthorityDir()) }

// issue makes a certificate that never leaves the keeper's memory, and so needs no renewal.
func (k *keeper) issue(subject pki.Subject) (pki.Pair, error) {
	authority := k.authority.Certificate
	return k.authority.Issue(subject, authority.NotBefore, authority.NotAfter.Sub(authority.NotBefore))
}

// dial connects to an IP address and port in the cluster's network.
func (k *keeper) dial(ctx context.Context, network, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	// A machine that is away refuses nothing, and the kernel would wait two minutes.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return k.hub.Dial(ctx, network, to)
}

// restConfig reaches the API server as the given user.
func (k *keeper) restConfig(user string, groups ...string) (*rest.Config, error) {
	pair, err := k.issue(pki.Subject{User: user, Groups: groups})
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            "https://" + netip.AddrPortFrom(k.cluster().ControlPlane().Address, nodefs.APIPort).String(),
		TLSClientConfig: rest.TLSClientConfig{CAData: k.authority.PEM(), CertData: pair.Certificate, KeyData: pair.Key},
		Dial:            k.dial,
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, nil },
		QPS:             -1,
	}, nil
}

// agent reaches a node's agent.
func (k *keeper) agent(node spec.Node) (rpc.Peer, error) {
	certificate, err := k.certificate(pki.Subject{User: identity.Keeper})
	transport := &http.Transport{
		DialContext:           k.dial,
		DisableKeepAlives:     true,
		ExpectContinueTimeout: time.Minute,
		TLSClientConfig:       &tls.Config{RootCAs: k.authority.Pool(), Certificates: []tls.Certificate{certificate}},
	}
	return rpc.Peer{Client: &http.Client{Transport: transport}, URL: "https://" + netip.AddrPortFrom(node.Address, nodefs.AgentPort).String()}, err
}

func (k *keeper) certificate(subject pki.Subject) (tls.Certificate, error) {
	pair, err := k.issue(subject)
	if err != nil {
		return tls.Certificate{}, err
	}
	return pair.TLS()
}

// isCurrent is false if a command that replaced the administrator's credential was cut short.
func (k *keeper) isCurrent(admin *x509.Certificate) bool {
	users, _ := k.keys().Users() // Nor could a new one be issued.
	return users.AdminGroup == "" || slices.Contains(admin.Subject.Organization, users.AdminGroup)
}

func (k *keeper) renewKubeconfigs(context.Context) error {
	if admin := identity.AdminCertificate(k.folder); admin != nil && !pki.Due(admin, time.Now()) && k.isCurrent(admin) {
		return nil
	}
	cluster, err := k.folder.Load()
	if err != nil {
		return err
	}
	return identity.RenewKubeconfigs(k.folder, cluster, func(err error) { slog.Warn("cannot renew a kubeconfig", "error", err) })
}
