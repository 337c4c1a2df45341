// Package identity says who is who in a cluster, and issues and renews their certificates.
package identity

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/keyutil"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/linux/disk"
)

// Users and groups that RBAC rules and raftup's own servers refer to.
const (
	Admin      = "raftup:admin"
	AdminGroup = "raftup:admins"
	// AgentPrefix and a node's name make the user of that node's agent.
	AgentPrefix = "raftup:agent:"
	AgentGroup  = "raftup:agents"
	Keeper      = "raftup:keeper"
	// Signer reads Hosts, to decide whom to sign certificates for.
	Signer = "raftup:signer"
	// KubeletClient is the API server, when it fetches logs or runs commands in pods.
	KubeletClient = "raftup:kubelet-client"
	// FrontProxy is the API server, when it passes a request to an aggregated API.
	FrontProxy = "front-proxy-client"
)

// How long certificates last. Each is replaced when half of that has passed.
const (
	LeafLifetime  = 30 * 24 * time.Hour
	AdminLifetime = 365 * 24 * time.Hour
)

// AuthorityDir holds the keys that only the keeper and the control plane have.
type AuthorityDir string

func (d AuthorityDir) file(name string) string { return filepath.Join(string(d), name) }

// ClusterPair is the authority that all components trust, with its key.
func (d AuthorityDir) ClusterPair() string { return d.file("ca.pem") }

// ClusterCertificate is that authority without its key.
func (d AuthorityDir) ClusterCertificate() string { return d.file("ca.crt") }

// FrontProxyPair is the authority for FrontProxy, with its key. It is a second
// one, because whoever it signs for may claim to be any user.
func (d AuthorityDir) FrontProxyPair() string { return d.file("front-proxy-ca.pem") }

// FrontProxyCertificate is that authority without its key.
func (d AuthorityDir) FrontProxyCertificate() string { return d.file("front-proxy-ca.crt") }

// EtcdPair is the authority of etcd's members, with its key. It signs for nobody else, so no node or user can pass for one.
func (d AuthorityDir) EtcdPair() string { return d.file("etcd-ca.pem") }

// EtcdCertificate is that authority without its key.
func (d AuthorityDir) EtcdCertificate() string { return d.file("etcd-ca.crt") }

// TokenKey signs ServiceAccount tokens.
func (d AuthorityDir) TokenKey() string { return d.file("service-account.key") }

// Cluster loads the authority that all components trust.
func (d AuthorityDir) Cluster() (*pki.Authority, error) { return pki.LoadAuthority(d.ClusterPair()) }

// Ensure makes whichever authorities are missing.
func (d AuthorityDir) Ensure(now time.Time) error {
	if err := disk.MakeFolder(string(d), 0o700); err != nil {
		return err
	}
	// Most of the time goes into waiting for the disk, which they can do together.
	var group errgroup.Group
	for _, ca := range []struct{ name, pair, certificate string }{
		{"raftup", d.ClusterPair(), d.ClusterCertificate()},
		{"raftup-front-proxy", d.FrontProxyPair(), d.FrontProxyCertificate()},
		{"raftup-etcd", d.EtcdPair(), d.EtcdCertificate()},
	} {
		group.Go(func() error {
			authority, err := pki.EnsureAuthority(ca.pair, ca.name, now)
			if err != nil {
				return err
			}
			return disk.WriteFile(ca.certificate, authority.PEM(), 0o644)
		})
	}
	return group.Wait()
}

// NewTokenKey begins to make a key, which takes a tenth of a second, and returns a function that stores it.
// It is an RSA key, as kubeadm's is, since some who check tokens know only RS256.
func NewTokenKey() (store func(AuthorityDir) error) {
	generate := sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })
	go func() { _, _ = generate() }()
	return func(d AuthorityDir) error {
		key, err := generate()
		if err != nil {
			return err
		}
		encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
		if err != nil {
			return err
		}
		return disk.WriteFile(d.TokenKey(), encoded, 0o600)
	}
}

// LoadTokenKey reads the key that signs tokens. That of a cluster of release 0.1.0 is an ECDSA key.
func (d AuthorityDir) LoadTokenKey() (crypto.Signer, error) {
	key, err := keyutil.PrivateKeyFromFile(d.TokenKey())
	signer, isSigner := key.(crypto.Signer)
	if err == nil && !isSigner {
		err = fmt.Errorf("%s holds no key that can sign", d.TokenKey())
	}
	return signer, err
}
