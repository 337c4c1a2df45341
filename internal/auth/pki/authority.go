// Package pki makes keys and certificates. Every key is ECDSA P-256, which
// takes microseconds to make, and is stored at mode 0600.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"time"
)

const (
	// AuthorityLifetime is how long a cluster can live.
	AuthorityLifetime = 10 * 365 * 24 * time.Hour
	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = time.Hour
)

// Authority signs certificates.
type Authority struct {
	Certificate *x509.Certificate
	key         crypto.Signer
}

// Subject is whom a certificate names. With Names it is a server's, and otherwise a client's.
type Subject struct {
	User   string
	Groups []string
	// Names are DNS names or IP addresses.
	Names []string
}

// LoadAuthority reads a file that EnsureAuthority wrote.
func LoadAuthority(path string) (*Authority, error) {
	pair, err := LoadPair(path)
	if err != nil {
		return nil, err
	}
	key, ok := pair.PrivateKey.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("%s holds a key that cannot sign", path)
	}
	return &Authority{Certificate: pair.Leaf, key: key}, nil
}

// EnsureAuthority makes a self-signed authority, unless the file exists.
func EnsureAuthority(path, name string, now time.Time) (*Authority, error) {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return LoadAuthority(path)
	}
	key, err := NewKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(AuthorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	if err := WritePair(path, certificate, key); err != nil {
		return nil, err
	}
	return LoadAuthority(path)
}

// Sign returns a certificate for a public key, in DER.
func (a *Authority) Sign(subject Subject, key crypto.PublicKey, now time.Time, lifetime time.Duration) ([]byte, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: subject.User, Organization: subject.Groups},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if len(subject.Names) > 0 {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	for _, name := range subject.Names {
		if address, err := netip.ParseAddr(name); err == nil {
			template.IPAddresses = append(template.IPAddresses, address.AsSlice())
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return x509.CreateCertificate(rand.Reader, template, a.Certificate, key, a.key)
}

// Pair is a certificate and its key, in PEM.
type Pair struct{ Certificate, Key []byte }

// TLS parses the pair.
func (p Pair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(p.Certificate, p.Key) }

// Issue makes a key and a certificate for it.
func (a *Authority) Issue(subject Subject, now time.Time, lifetime time.Duration) (Pair, error) {
	key, err := NewKey()
	if err != nil {
		return Pair{}, err
	}
	certificate, err := a.Sign(subject, key.Public(), now, lifetime)
	if err != nil {
		return Pair{}, err
	}
	return encodePair(certificate, key)
}

// PEM is the authority's certificate.
func (a *Authority) PEM() []byte { return encodeCertificate(a.Certificate.Raw) }

// Pool trusts this authority alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.Certificate)
	return pool
}

// Due reports whether a certificate is past half of its life, or not yet valid
// because the clock was set back.
func Due(certificate *x509.Certificate, now time.Time) bool {
	half := certificate.NotAfter.Sub(certificate.NotBefore) / 2
	return now.Before(certificate.NotBefore) || now.After(certificate.NotBefore.Add(half))
}
