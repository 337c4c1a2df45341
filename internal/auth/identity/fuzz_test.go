package identity

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzClaim lets the node alpha sign any claim. It must get only its own certificates, and only once.
func FuzzClaim(f *testing.F) {
	own, other := must(pki.NewKey()), must(pki.NewKey())
	server := &joinServer{
		authority: must(pki.EnsureAuthority(f.TempDir()+"/ca.pem", "test", time.Now())),
		nonces:    cache.NewLRUExpireCache(remembered),
		mayRenew:  func(Holder) bool { return true },
		getHost: func(_ context.Context, name string) (*raftupv1.Host, error) {
			key := map[bool]*ecdsa.PrivateKey{true: own, false: other}[name == "alpha"]
			return &raftupv1.Host{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec:       raftupv1.HostSpec{PublicKey: must(pki.EncodePublicKey(&key.PublicKey)), Address: "10.1.2.3"},
			}, nil
		},
	}
	example := func(node string, purposes []Purpose) string {
		keys := map[Purpose]string{}
		for _, purpose := range purposes {
			keys[purpose] = must(pki.EncodePublicKey(&own.PublicKey))
		}
		return string(must(json.Marshal(claim{Node: node, Nonce: "open", Keys: keys})))
	}
	users := []string{"system:node:alpha", AgentPrefix + "alpha", "system:kube-proxy", "alpha"}
	fuzz.Check(f, 300, []string{example("alpha", NodePurposes), example("beta", NodePurposes), example("alpha", AllPurposes())}, func(t *testing.T, input string) {
		server.nonces.Add("open", struct{}{}, time.Hour)
		signed := answer{Claim: []byte(input), Signature: must(ecdsa.SignASN1(rand.Reader, own, digest([]byte(input))))}
		certificates, err := server.sign(t.Context(), signed)
		if err != nil {
			return
		}
		for purpose, encoded := range certificates {
			if leaf := must(x509.ParseCertificate(encoded)); !slices.Contains(NodePurposes, purpose) || leaf.IsCA || !slices.Contains(users, leaf.Subject.CommonName) {
				t.Fatalf("got a certificate of %s for %s", leaf.Subject, purpose)
			}
		}
		if _, err := server.sign(t.Context(), signed); err == nil {
			t.Fatal("the same answer worked twice")
		}
	})
}
