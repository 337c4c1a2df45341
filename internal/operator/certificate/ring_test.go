package certificate

import (
	"crypto/x509"
	"errors"
	"testing"
	"time"
)

var (
	policy = Policy{Name: "operator.system.svc", Lifetime: 90 * time.Hour}
	start  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func must(t *testing.T) func(*Ring, error) *Ring {
	return func(ring *Ring, err error) *Ring {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return ring
	}
}

func verify(server, client *Ring, now time.Time) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(client.Bundle())
	_, err := server.Serving().Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: policy.Name, CurrentTime: now})
	return err
}

func TestNeighbouringRingsTrustEachOther(t *testing.T) {
	first := must(t)(New(policy, start))
	ring, rotations := first, 0
	now := start
	for range 300 {
		now = now.Add(time.Hour)
		if !ring.Due(policy, now) {
			continue
		}
		rotated := must(t)(Decode(must(t)(ring.Rotate(policy, now)).Encode()))
		if err := errors.Join(verify(ring, rotated, now), verify(rotated, ring, now), verify(rotated, rotated, now)); err != nil {
			t.Fatalf("rotation %d: %v", rotations, err)
		}
		if rotated.NextTrustedBy(ring.Bundle()) || !rotated.NextTrustedBy(rotated.Bundle()) {
			t.Fatal("NextTrustedBy does not follow the bundle")
		}
		ring = rotated
		rotations++
	}
	if rotations != 10 {
		t.Errorf("%d rotations in 300 hours, want one every 30", rotations)
	}
	if verify(first, ring, start) == nil {
		t.Error("the first CA is still trusted")
	}
}

func TestRingRecovers(t *testing.T) {
	ring := must(t)(New(policy, start))
	for name, now := range map[string]time.Time{"a year's sleep": start.AddDate(1, 0, 0), "a clock set back": start.AddDate(-1, 0, 0)} {
		if ring.Usable(policy, now) {
			t.Errorf("usable after %s", name)
		}
		fresh := must(t)(ring.Rotate(policy, now))
		if err := verify(fresh, fresh, now); err != nil {
			t.Errorf("after %s: %v", name, err)
		}
	}
	if ring.Usable(Policy{Name: "other.system.svc", Lifetime: policy.Lifetime}, start) {
		t.Error("usable under another name")
	}
	if !ring.Due(Policy{Name: policy.Name, Lifetime: 100 * policy.Lifetime}, start.Add(policy.Lifetime/2)) {
		t.Error("a longer lifetime delays the rotation of a short-lived certificate")
	}
}

func TestDecodeRefuses(t *testing.T) {
	ring := must(t)(New(policy, start))
	for _, key := range []string{"tls.crt", "tls.key", "tls-ca.crt", "next.crt", "next.key", "next-ca.crt", "rotated"} {
		data := ring.Encode()
		data[key] = []byte("damaged")
		if _, err := Decode(data); err == nil {
			t.Errorf("accepted a damaged %s", key)
		}
	}
	var newer *NewerFormatError
	if _, err := Decode(map[string][]byte{"format": []byte("2")}); !errors.As(err, &newer) {
		t.Errorf("a newer format gave %v", err)
	}
}
