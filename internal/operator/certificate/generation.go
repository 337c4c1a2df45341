package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"
)

// backdate allows for an API server whose clock is behind the operator's.
const backdate = time.Hour

// generation is a serving certificate, its key and its CA, in PEM.
type generation struct {
	ca, certificate, key []byte
	pair                 tls.Certificate
}

// issue makes a CA that signs one certificate. The CA's key is then forgotten,
// so it cannot leak.
func issue(policy Policy, now time.Time) (generation, error) {
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return generation{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return generation{}, err
	}
	ca := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "raftup conversion CA " + rand.Text()},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(policy.Lifetime),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "raftup conversion webhook"},
		DNSNames:    []string{policy.Name},
		NotBefore:   ca.NotBefore,
		NotAfter:    ca.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	caDER, caErr := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	leafDER, leafErr := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(caErr, leafErr, keyErr); err != nil {
		return generation{}, err
	}
	return load(toPEM("CERTIFICATE", caDER), toPEM("CERTIFICATE", leafDER), toPEM("PRIVATE KEY", keyDER))
}

func toPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// load checks that the three parts belong together.
func load(ca, certificate, key []byte) (generation, error) {
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return generation{}, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: pair.Leaf.NotBefore}); err != nil {
		return generation{}, err
	}
	return generation{ca: ca, certificate: certificate, key: key, pair: pair}, nil
}

func (g generation) valid(policy Policy, now time.Time) bool {
	leaf := g.pair.Leaf
	return !now.Before(leaf.NotBefore) && now.Before(leaf.NotAfter) && leaf.VerifyHostname(policy.Name) == nil
}
