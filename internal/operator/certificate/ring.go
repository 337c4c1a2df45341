// Package certificate keeps the conversion webhook's certificates. It does no I/O.
package certificate

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"slices"
	"time"
)

const formatVersion = "1"

// Ring is the certificate being served and the one that follows it, each signed
// by a CA of its own. The next CA is published a whole period before it is
// used, and the previous one stays for a period after, so that neither a slow
// replica nor a slow API server ever meets an untrusted certificate.
type Ring struct {
	previousCA    []byte
	current, next generation
	// rotated is when current began to be served.
	rotated time.Time
}

// Policy says what certificates to make.
type Policy struct {
	// Name is the DNS name that the API server expects.
	Name string
	// Lifetime is how long a certificate and its CA last. A third is spent
	// waiting, a third serving, and a third is spare.
	Lifetime time.Duration
}

// New makes a ring that trusts nothing older.
func New(policy Policy, now time.Time) (*Ring, error) {
	current, err := issue(policy, now)
	if err != nil {
		return nil, err
	}
	next, err := issue(policy, now)
	if err != nil {
		return nil, err
	}
	return &Ring{current: current, next: next, rotated: now}, nil
}

// Usable reports whether the served certificate is valid now.
func (r *Ring) Usable(policy Policy, now time.Time) bool { return r.current.valid(policy, now) }

// Due reports whether it is time to rotate.
func (r *Ring) Due(policy Policy, now time.Time) bool {
	leaf := r.current.pair.Leaf
	// A certificate made under a shorter lifetime than today's still rotates in time.
	lifetime := min(policy.Lifetime, leaf.NotAfter.Sub(leaf.NotBefore)-backdate)
	return now.Sub(r.rotated) >= lifetime/3 || leaf.NotAfter.Sub(now) < lifetime/6
}

// Rotate returns the ring that serves the next certificate. If that one is not
// valid either, as after a long sleep, it starts afresh.
func (r *Ring) Rotate(policy Policy, now time.Time) (*Ring, error) {
	if !r.next.valid(policy, now) {
		return New(policy, now)
	}
	next, err := issue(policy, now)
	if err != nil {
		return nil, err
	}
	return &Ring{previousCA: r.current.ca, current: r.next, next: next, rotated: now}, nil
}

// Serving returns the certificate to serve.
func (r *Ring) Serving() *tls.Certificate { return &r.current.pair }

// Bundle returns the CAs to trust, in PEM.
func (r *Ring) Bundle() []byte { return slices.Concat(r.previousCA, r.current.ca, r.next.ca) }

// NextTrustedBy reports whether a client with this bundle would accept the next certificate.
func (r *Ring) NextTrustedBy(bundle []byte) bool {
	return bytes.Contains(bundle, bytes.TrimSpace(r.next.ca))
}

// Encode returns the ring as the data of a Secret.
func (r *Ring) Encode() map[string][]byte {
	return map[string][]byte{
		"format":          []byte(formatVersion),
		"rotated":         []byte(r.rotated.UTC().Format(time.RFC3339)),
		"ca.crt":          r.Bundle(),
		"previous-ca.crt": r.previousCA,
		"tls.crt":         r.current.certificate,
		"tls.key":         r.current.key,
		"tls-ca.crt":      r.current.ca,
		"next.crt":        r.next.certificate,
		"next.key":        r.next.key,
		"next-ca.crt":     r.next.ca,
	}
}

// NewerFormatError means that the data must be left as it is.
type NewerFormatError struct{ Format string }

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("the certificates are in format %.20q and this operator reads format %s: upgrade it, or delete the Secret", e.Format, formatVersion)
}

// Decode reads what Encode wrote.
func Decode(data map[string][]byte) (ring *Ring, err error) {
	if format := string(data["format"]); format != "" && format != formatVersion {
		return nil, &NewerFormatError{Format: format}
	}
	ring = &Ring{previousCA: data["previous-ca.crt"]}
	if ring.current, err = load(data["tls-ca.crt"], data["tls.crt"], data["tls.key"]); err != nil {
		return nil, fmt.Errorf("tls.crt: %w", err)
	}
	if ring.next, err = load(data["next-ca.crt"], data["next.crt"], data["next.key"]); err != nil {
		return nil, fmt.Errorf("next.crt: %w", err)
	}
	if ring.rotated, err = time.Parse(time.RFC3339, string(data["rotated"])); err != nil {
		return nil, fmt.Errorf("rotated: %w", err)
	}
	return ring, nil
}
