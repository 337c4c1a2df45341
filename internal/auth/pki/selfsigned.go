package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"time"
)

// SelfSigned makes a server's certificate for a client that pins it. It lasts
// as long as a cluster, and since nothing else trusts it, its key opens no other door.
func SelfSigned(name string, now time.Time) (Pair, error) {
	key, err := NewKey()
	if err != nil {
		return Pair{}, err
	}
	itself := Authority{Certificate: &x509.Certificate{Subject: pkix.Name{CommonName: name}}, key: key}
	certificate, err := itself.Sign(Subject{User: name, Names: []string{name}}, key.Public(), now, AuthorityLifetime)
	if err != nil {
		return Pair{}, err
	}
	return encodePair(certificate, key)
}
