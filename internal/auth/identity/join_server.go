package identity

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/rpc"
)

// Limits of the join endpoint. A node makes two small calls every fifteen days.
const (
	maxJoinRequest = 16 << 10
	joinRate       = 2 // calls a second from one address
	joinBurst      = 20
	nonceLifetime  = time.Minute
	// remembered bounds both the open nonces and the known addresses.
	remembered = 4096
)

// errRefused does not say which check failed, so that it reveals no Host's name.
var errRefused = &rpc.Error{Status: http.StatusForbidden, Message: "no Host has this name and key, the key is revoked, or the nonce is stale"}

// HostGetter reads a Host from the API.
type HostGetter func(ctx context.Context, name string) (*raftupv1.Host, error)

type joinServer struct {
	authority *pki.Authority
	getHost   HostGetter
	mayRenew  func(Holder) bool

	mu       sync.Mutex
	nonces   *cache.LRUExpireCache
	limiters *cache.LRUExpireCache
}

// JoinHandler signs certificates for whoever holds the key of a Host, unless it is revoked.
func JoinHandler(authority *pki.Authority, getHost HostGetter, mayRenew func(Holder) bool) http.Handler {
	server := &joinServer{
		authority: authority,
		getHost:   getHost,
		mayRenew:  mayRenew,
		nonces:    cache.NewLRUExpireCache(remembered),
		limiters:  cache.NewLRUExpireCache(remembered),
	}
	mux := http.NewServeMux()
	challengeMethod.Handle(mux, server.challenge)
	signMethod.Handle(mux, server.sign)
	limited := http.MaxBytesHandler(mux, maxJoinRequest)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Anyone may call, and by then no nonce would be of use.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(nonceLifetime))
		if address, _, _ := net.SplitHostPort(r.RemoteAddr); !server.allow(address) {
			http.Error(w, "too many requests from this address", http.StatusTooManyRequests)
			return
		}
		limited.ServeHTTP(w, r)
	})
}

func (s *joinServer) allow(address string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, _ := s.limiters.Get(address)
	limiter, found := known.(*rate.Limiter)
	if !found {
		limiter = rate.NewLimiter(joinRate, joinBurst)
	}
	s.limiters.Add(address, limiter, time.Minute)
	return limiter.Allow()
}

func (s *joinServer) challenge(context.Context, rpc.Nothing) (string, error) {
	nonce := rand.Text()
	s.nonces.Add(nonce, struct{}{}, nonceLifetime)
	return nonce, nil
}

// spend accepts each nonce once.
func (s *joinServer) spend(nonce string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, open := s.nonces.Get(nonce)
	s.nonces.Remove(nonce)
	return open
}

func (s *joinServer) sign(ctx context.Context, signed answer) (map[Purpose][]byte, error) {
	var claimed claim
	if json.Unmarshal(signed.Claim, &claimed) != nil || !s.spend(claimed.Nonce) || len(validation.IsDNS1123Subdomain(claimed.Node)) > 0 {
		return nil, errRefused
	}
	host, err := s.getHost(ctx, claimed.Node)
	if apierrors.IsNotFound(err) {
		return nil, errRefused
	} else if err != nil {
		return nil, err
	}
	key, err := pki.ParsePublicKey(host.Spec.PublicKey)
	if err != nil || host.DeletionTimestamp != nil || !ecdsa.VerifyASN1(key, digest(signed.Claim), signed.Signature) {
		return nil, errRefused
	}
	holder, err := HolderOf(host.Name, key)
	if err != nil || !s.mayRenew(holder) {
		return nil, errRefused
	}
	return SignForNode(s.authority, holder, host.Spec.Address, time.Now())(ctx, claimed.Keys)
}
