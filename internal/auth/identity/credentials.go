package identity

import (
	"context"
	"crypto/ecdsa"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"raftup.dev/raftup/internal/auth/pki"
)

// Purpose names one of a node's certificates.
type Purpose string

// The certificates of every node.
const (
	ForKubelet Purpose = "kubelet"
	ForProxy   Purpose = "kube-proxy"
	ForAgent   Purpose = "agent"
	// ForServing is what the kubelet and the agent show to their clients.
	ForServing Purpose = "serving"
)

// The further certificates of a control plane.
const (
	ForAPIServer         Purpose = "kube-apiserver"
	ForKubeletClient     Purpose = "kubelet-client"
	ForFrontProxy        Purpose = "front-proxy-client"
	ForControllerManager Purpose = "kube-controller-manager"
	ForScheduler         Purpose = "kube-scheduler"
	ForSigner            Purpose = "signer"
)

// The certificates of a member of a replicated etcd.
const (
	ForEtcdServer Purpose = "etcd-server"
	ForEtcdClient Purpose = "etcd-client"
)

// The certificates by who holds them.
var (
	NodePurposes         = []Purpose{ForKubelet, ForProxy, ForAgent, ForServing}
	ControlPlanePurposes = []Purpose{ForAPIServer, ForKubeletClient, ForFrontProxy, ForControllerManager, ForScheduler, ForSigner}
	EtcdPurposes         = []Purpose{ForEtcdServer, ForEtcdClient}
)

// AllPurposes lists every certificate of a control plane node.
func AllPurposes() []Purpose { return slices.Concat(NodePurposes, ControlPlanePurposes) }

// CredentialsDir holds a node's key and certificates.
type CredentialsDir string

// Pair is the file with one certificate and its key.
func (d CredentialsDir) Pair(purpose Purpose) string {
	return filepath.Join(string(d), string(purpose)+".pem")
}

// Authority is the certificate that the node trusts.
func (d CredentialsDir) Authority() string { return filepath.Join(string(d), "ca.crt") }

// NodeKeyFile holds the key with which the node proves who it is.
func (d CredentialsDir) NodeKeyFile() string { return filepath.Join(string(d), "node.key") }

// NodeKey returns that key, making it if it is missing.
func (d CredentialsDir) NodeKey() (*ecdsa.PrivateKey, error) { return pki.EnsureKey(d.NodeKeyFile()) }

// Condition says whether certificates need replacing.
type Condition int

// From best to worst.
const (
	Fresh Condition = iota
	Due
	// Invalid certificates are missing, damaged or outside their period.
	Invalid
)

// Check returns the worst condition among the certificates, and the first expiry.
func (d CredentialsDir) Check(purposes []Purpose, now time.Time) (worst Condition, expires time.Time) {
	for _, purpose := range purposes {
		pair, err := pki.LoadPair(d.Pair(purpose))
		if err != nil {
			return Invalid, time.Time{}
		}
		if now.After(pair.Leaf.NotAfter) || now.Before(pair.Leaf.NotBefore) {
			worst = Invalid
		} else if pki.Due(pair.Leaf, now) {
			worst = max(worst, Due)
		}
		if expires.IsZero() || pair.Leaf.NotAfter.Before(expires) {
			expires = pair.Leaf.NotAfter
		}
	}
	return worst, expires
}

// SignFunc turns public keys in PEM into certificates in DER.
type SignFunc func(context.Context, map[Purpose]string) (map[Purpose][]byte, error)

// RenewNode replaces the certificates of NodePurposes, each with a new key.
func (d CredentialsDir) RenewNode(ctx context.Context, sign SignFunc) error {
	private, public := map[Purpose]*ecdsa.PrivateKey{}, map[Purpose]string{}
	for _, purpose := range NodePurposes {
		key, err := pki.NewKey()
		if err != nil {
			return err
		}
		private[purpose] = key
		if public[purpose], err = pki.EncodePublicKey(&key.PublicKey); err != nil {
			return err
		}
	}
	certificates, err := sign(ctx, public)
	if err != nil {
		return err
	}
	for _, purpose := range NodePurposes {
		if err := pki.WritePair(d.Pair(purpose), certificates[purpose], private[purpose]); err != nil {
			return err
		}
	}
	return nil
}

// SignForNode signs what a node at that address is entitled to, and nothing else.
func SignForNode(authority *pki.Authority, holder Holder, address string, now time.Time) SignFunc {
	name, group := holder.Node, holder.Group()
	subjects := map[Purpose]pki.Subject{
		ForKubelet: {User: KubeletPrefix + name, Groups: []string{user.NodesGroup, group}},
		ForProxy:   {User: user.KubeProxy, Groups: []string{group}},
		ForAgent:   {User: AgentPrefix + name, Groups: []string{AgentGroup, group}},
		ForServing: {User: name, Groups: []string{group}, Names: []string{name, address}},
	}
	return func(_ context.Context, keys map[Purpose]string) (map[Purpose][]byte, error) {
		certificates := map[Purpose][]byte{}
		for purpose, subject := range subjects {
			key, err := pki.ParsePublicKey(keys[purpose])
			if err != nil {
				return nil, fmt.Errorf("the key for %s: %w", purpose, err)
			}
			if certificates[purpose], err = authority.Sign(subject, key, now, LeafLifetime); err != nil {
				return nil, err
			}
		}
		return certificates, nil
	}
}

// RenewControlPlane replaces the certificates of ControlPlanePurposes.
func (d CredentialsDir) RenewControlPlane(keys AuthorityDir, apiNames []string, now time.Time) error {
	cluster, err := keys.Cluster()
	if err != nil {
		return err
	}
	frontProxy, err := pki.LoadAuthority(keys.FrontProxyPair())
	if err != nil {
		return err
	}
	for _, leaf := range []struct {
		purpose   Purpose
		authority *pki.Authority
		subject   pki.Subject
	}{
		{ForAPIServer, cluster, pki.Subject{User: "kube-apiserver", Names: apiNames}},
		{ForKubeletClient, cluster, pki.Subject{User: KubeletClient}},
		{ForFrontProxy, frontProxy, pki.Subject{User: FrontProxy}},
		{ForControllerManager, cluster, pki.Subject{User: user.KubeControllerManager}},
		{ForScheduler, cluster, pki.Subject{User: user.KubeScheduler}},
		{ForSigner, cluster, pki.Subject{User: Signer}},
	} {
		pair, err := leaf.authority.Issue(leaf.subject, now, LeafLifetime)
		if err != nil {
			return err
		}
		if err := pair.Write(d.Pair(leaf.purpose)); err != nil {
			return err
		}
	}
	return nil
}

// RenewEtcd replaces the certificates of EtcdPurposes.
func (d CredentialsDir) RenewEtcd(keys AuthorityDir, node, address string, now time.Time) error {
	authority, err := pki.LoadAuthority(keys.EtcdPair())
	if err != nil {
		return err
	}
	for purpose, subject := range map[Purpose]pki.Subject{ForEtcdServer: {User: node, Names: []string{address}}, ForEtcdClient: {User: node}} {
		pair, err := authority.Issue(subject, now, LeafLifetime)
		if err != nil {
			return err
		}
		if err := pair.Write(d.Pair(purpose)); err != nil {
			return err
		}
	}
	return nil
}

// Serves reports whether the API server's certificate has all of some names.
func (d CredentialsDir) Serves(names []string) bool {
	if len(names) == 0 {
		return true
	}
	pair, err := pki.LoadPair(d.Pair(ForAPIServer))
	return err == nil && !slices.ContainsFunc(names, func(name string) bool {
		return !slices.Contains(pair.Leaf.DNSNames, name) && pair.Leaf.VerifyHostname(name) != nil
	})
}
