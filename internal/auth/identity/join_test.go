package identity

import (
	"context"
	"crypto/ecdsa"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/rpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// joinFixture is a join endpoint that knows the Hosts alpha, beta and revoked.
type joinFixture struct {
	server    rpc.Peer
	authority *pki.Authority
	keys      map[string]*ecdsa.PrivateKey
}

func newJoinFixture(t *testing.T) joinFixture {
	f := joinFixture{
		authority: must(pki.EnsureAuthority(t.TempDir()+"/ca.pem", "test", time.Now())),
		keys:      map[string]*ecdsa.PrivateKey{"alpha": must(pki.NewKey()), "beta": must(pki.NewKey()), "revoked": must(pki.NewKey())},
	}
	server := httptest.NewServer(JoinHandler(f.authority, func(_ context.Context, name string) (*raftupv1.Host, error) {
		key := f.keys[name]
		if key == nil {
			return nil, apierrors.NewNotFound(raftupv1.GroupVersion.WithResource("hosts").GroupResource(), name)
		}
		return &raftupv1.Host{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       raftupv1.HostSpec{PublicKey: must(pki.EncodePublicKey(&key.PublicKey)), Address: "10.1.2.3"},
		}, nil
	}, func(holder Holder) bool { return holder.Node != "revoked" }))
	t.Cleanup(server.Close)
	f.server = rpc.Peer{Client: server.Client(), URL: server.URL}
	return f
}

func wantStatus(t *testing.T, what string, err error, status int) {
	t.Helper()
	if refusal, ok := errors.AsType[*rpc.Error](err); !ok || refusal.Status != status {
		t.Errorf("%s: want status %d, got %v", what, status, err)
	}
}

func TestJoinSignsWhatTheHostSays(t *testing.T) {
	f := newJoinFixture(t)
	dir := CredentialsDir(t.TempDir())
	if err := dir.RenewNode(t.Context(), Join(f.server, "alpha", f.keys["alpha"])); err != nil {
		t.Fatal(err)
	}
	kubelet, serving := must(pki.LoadPair(dir.Pair(ForKubelet))).Leaf, must(pki.LoadPair(dir.Pair(ForServing))).Leaf
	if kubelet.Subject.CommonName != "system:node:alpha" || !slices.Contains(kubelet.Subject.Organization, "system:nodes") || kubelet.CheckSignatureFrom(f.authority.Certificate) != nil {
		t.Errorf("the kubelet is %s, by %s", kubelet.Subject, kubelet.Issuer)
	}
	if !slices.Equal(serving.DNSNames, []string{"alpha"}) || serving.VerifyHostname("10.1.2.3") != nil {
		t.Errorf("the node serves as %v and %v", serving.DNSNames, serving.IPAddresses)
	}
	group := must(HolderOf("alpha", &f.keys["alpha"].PublicKey)).Group()
	for _, purpose := range NodePurposes {
		if subject := must(pki.LoadPair(dir.Pair(purpose))).Leaf.Subject; !slices.Contains(subject.Organization, group) {
			t.Errorf("%s does not name its node and key", subject)
		}
	}

	const day = 24 * time.Hour
	for later, want := range map[time.Duration]Condition{0: Fresh, -20 * time.Minute: Fresh, 16 * day: Due, 31 * day: Invalid, -day: Invalid} {
		if got, _ := dir.Check(NodePurposes, time.Now().Add(later)); got != want {
			t.Errorf("%s later, the condition is %d, want %d", later, got, want)
		}
	}
}

func TestJoinRefusals(t *testing.T) {
	f := newJoinFixture(t)
	join := func(node string, key *ecdsa.PrivateKey) error {
		return CredentialsDir(t.TempDir()).RenewNode(t.Context(), Join(f.server, node, key))
	}
	wantStatus(t, "an unknown key", join("alpha", must(pki.NewKey())), http.StatusForbidden)
	wantStatus(t, "another node's name", join("beta", f.keys["alpha"]), http.StatusForbidden)
	wantStatus(t, "a revoked key that has a Host", join("revoked", f.keys["revoked"]), http.StatusForbidden)
	wantStatus(t, "no such Host", join("gamma", f.keys["alpha"]), http.StatusForbidden)

	public := map[Purpose]string{}
	for _, purpose := range AllPurposes() {
		public[purpose] = must(pki.EncodePublicKey(&must(pki.NewKey()).PublicKey))
	}
	nonce := must(challengeMethod.Call(t.Context(), f.server, rpc.Nothing{}))
	signed := must(claim{Node: "alpha", Nonce: nonce, Keys: public}.sign(f.keys["alpha"]))
	if certificates := must(signMethod.Call(t.Context(), f.server, signed)); len(certificates) != len(NodePurposes) {
		t.Errorf("a node that asked for the control plane's certificates got %d", len(certificates))
	}
	_, err := signMethod.Call(t.Context(), f.server, signed)
	wantStatus(t, "a replayed answer", err, http.StatusForbidden)

	_, err = signMethod.Call(t.Context(), f.server, answer{Claim: []byte(strings.Repeat("x", maxJoinRequest))})
	wantStatus(t, "an oversized request", err, http.StatusBadRequest)
	err = nil
	for calls := 0; err == nil && calls < 50*joinBurst; calls++ {
		_, err = challengeMethod.Call(t.Context(), f.server, rpc.Nothing{})
	}
	wantStatus(t, "a flood", err, http.StatusTooManyRequests)
}
