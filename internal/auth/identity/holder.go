package identity

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	// KubeletPrefix and a node's name make the user of that node's kubelet.
	KubeletPrefix = "system:node:"
	// HolderPrefix begins the group by which each of a node's certificates names its Holder.
	HolderPrefix = "raftup:node:"
)

// Holder is a node's name together with its key. The next node of that name is another Holder.
type Holder struct {
	Node string `json:"node"`
	// Key is a fingerprint of the key with which the node joins.
	Key string `json:"key"`
}

// HolderOf returns the node of that name and key.
func HolderOf(node string, key *ecdsa.PublicKey) (Holder, error) {
	encoded, err := x509.MarshalPKIXPublicKey(key)
	sum := sha256.Sum256(encoded)
	return Holder{Node: node, Key: hex.EncodeToString(sum[:16])}, err
}

// Group is in all of the holder's certificates, so one entry revokes those of every renewal.
func (h Holder) Group() string { return HolderPrefix + h.Node + ":" + h.Key }

// IsHolderGroup reports whether a group is some Holder's.
func IsHolderGroup(group string) bool { return strings.HasPrefix(group, HolderPrefix) }

// Holder returns the node that has these credentials, making its key if that is missing.
func (d CredentialsDir) Holder(node string) (Holder, error) {
	key, err := d.NodeKey()
	if err != nil {
		return Holder{}, err
	}
	return HolderOf(node, &key.PublicKey)
}

// Named reports whether all of the node's certificates name their Holder.
func (d CredentialsDir) Named() bool {
	return !slices.ContainsFunc(NodePurposes, func(purpose Purpose) bool {
		pair, err := pki.LoadPair(d.Pair(purpose))
		return err != nil || !slices.ContainsFunc(pair.Leaf.Subject.Organization, IsHolderGroup)
	})
}

// MachineHolders leaves out a machine whose key cannot be read, which could not join either.
func MachineHolders(cluster *spec.Cluster) (holders []Holder) {
	for _, machine := range cluster.Enrolled() {
		if key, err := pki.ParsePublicKey(machine.PublicKey); err == nil {
			if holder, err := HolderOf(machine.Name, key); err == nil {
				holders = append(holders, holder)
			}
		}
	}
	return holders
}
