package identity

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"

	"raftup.dev/raftup/internal/base/rpc"
)

// A node gets certificates in two calls: it asks for a nonce, and then sends
// that back with its new public keys, signed with the key in its Host.
var (
	challengeMethod = rpc.Method[rpc.Nothing, string]{Path: "/v1/challenge"}
	signMethod      = rpc.Method[answer, map[Purpose][]byte]{Path: "/v1/certificates"}
)

type claim struct {
	Node  string             `json:"node"`
	Nonce string             `json:"nonce"`
	Keys  map[Purpose]string `json:"keys"`
}

// answer carries the claim as the very bytes that were signed.
type answer struct {
	Claim     []byte `json:"claim"`
	Signature []byte `json:"signature"`
}

// digest has a prefix, so that a signature made for another use is never an answer.
func digest(encodedClaim []byte) []byte {
	sum := sha256.Sum256(append([]byte("raftup join v1\n"), encodedClaim...))
	return sum[:]
}

func (c claim) sign(key *ecdsa.PrivateKey) (answer, error) {
	encoded, err := json.Marshal(c)
	if err != nil {
		return answer{}, err
	}
	signature, err := ecdsa.SignASN1(rand.Reader, key, digest(encoded))
	return answer{Claim: encoded, Signature: signature}, err
}

// Join has certificates signed by a control plane's JoinHandler.
func Join(server rpc.Peer, node string, key *ecdsa.PrivateKey) SignFunc {
	return func(ctx context.Context, keys map[Purpose]string) (map[Purpose][]byte, error) {
		nonce, err := challengeMethod.Call(ctx, server, rpc.Nothing{})
		if err != nil {
			return nil, err
		}
		signed, err := claim{Node: node, Nonce: nonce, Keys: keys}.sign(key)
		if err != nil {
			return nil, err
		}
		return signMethod.Call(ctx, server, signed)
	}
}
