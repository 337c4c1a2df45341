package pki

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const month = 30 * 24 * time.Hour

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newAuthority(t *testing.T) *Authority {
	authority, err := EnsureAuthority(filepath.Join(t.TempDir(), "ca.pem"), "raftup", now)
	must(t, err)
	return authority
}

func leafOf(t *testing.T, pair Pair) *x509.Certificate {
	parsed, err := pair.TLS()
	must(t, err)
	return parsed.Leaf
}

func issue(t *testing.T, authority *Authority, subject Subject) *x509.Certificate {
	pair, err := authority.Issue(subject, now, month)
	must(t, err)
	return leafOf(t, pair)
}

func TestWhatACertificateIsGoodFor(t *testing.T) {
	authority := newAuthority(t)
	client := issue(t, authority, Subject{User: "alice", Groups: []string{"admins"}})
	server := issue(t, authority, Subject{User: "api", Names: []string{"api.test", "10.0.0.1"}})
	if client.Subject.CommonName != "alice" || !slices.Equal(client.Subject.Organization, []string{"admins"}) {
		t.Errorf("the client is %s", client.Subject)
	}
	const asClient, asServer = x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth
	for _, c := range []struct {
		what        string
		certificate *x509.Certificate
		usage       x509.ExtKeyUsage
		name        string
		after       time.Duration
		accepted    bool
	}{
		{"a client", client, asClient, "", 0, true},
		{"a client as a server", client, asServer, "", 0, false},
		{"a server as a client", server, asClient, "", 0, false},
		{"a server by its name", server, asServer, "api.test", 0, true},
		{"a server by its address", server, asServer, "10.0.0.1", 0, true},
		{"a server by another name", server, asServer, "api", 0, false},
		{"at a clock that is a little behind", client, asClient, "", -59 * time.Minute, true},
		{"long before it was issued", client, asClient, "", -61 * time.Minute, false},
		{"at the end of its life", client, asClient, "", month, true},
		{"after its life", client, asClient, "", month + time.Second, false},
		{"from another authority of the same name", issue(t, newAuthority(t), Subject{User: "alice"}), asClient, "", 0, false},
	} {
		_, err := c.certificate.Verify(x509.VerifyOptions{Roots: authority.Pool(), KeyUsages: []x509.ExtKeyUsage{c.usage}, DNSName: c.name, CurrentTime: now.Add(c.after)})
		if (err == nil) != c.accepted {
			t.Errorf("%s: error %v, want accepted %t", c.what, err, c.accepted)
		}
	}
	if client.IsCA || server.IsCA || (client.KeyUsage|server.KeyUsage)&x509.KeyUsageCertSign != 0 {
		t.Error("an issued certificate may sign others")
	}
}

func TestSelfSignedServesItsNameForAClustersLife(t *testing.T) {
	pair, err := SelfSigned("metrics.test", now)
	must(t, err)
	leaf, pinned := leafOf(t, pair), x509.NewCertPool()
	pinned.AddCert(leaf)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: pinned, DNSName: "metrics.test", CurrentTime: now.Add(AuthorityLifetime)})
	must(t, err)
	if leaf.IsCA {
		t.Error("whoever pins it would trust what it signs")
	}
}

func TestDue(t *testing.T) {
	certificate := &x509.Certificate{NotBefore: now, NotAfter: now.Add(month)}
	for after, want := range map[time.Duration]bool{-time.Second: true, 0: false, month / 2: false, month/2 + time.Second: true, 2 * month: true} {
		if got := Due(certificate, now.Add(after)); got != want {
			t.Errorf("after %s it is due: %t, want %t", after, got, want)
		}
	}
}

// A key that was replaced would lock out all that it has signed.
func TestKeysAreMadeOnceAndNeverReplaced(t *testing.T) {
	for name, ensure := range map[string]func(path string) error{
		"authority": func(path string) error { _, err := EnsureAuthority(path, "raftup", now); return err },
		"key":       func(path string) error { _, err := EnsureKey(path); return err },
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "secret.pem")
			read := func() []byte {
				content, err := os.ReadFile(path)
				must(t, err)
				return content
			}
			must(t, ensure(path))
			info, err := os.Stat(path)
			must(t, err)
			if info.Mode() != 0o600 {
				t.Errorf("its mode is %s", info.Mode())
			}
			first := read()
			if must(t, ensure(path)); !bytes.Equal(read(), first) {
				t.Error("a second call has replaced it")
			}
			for _, damaged := range [][]byte{nil, first[:len(first)-40]} {
				must(t, os.WriteFile(path, damaged, 0o600))
				if err := ensure(path); err == nil || !strings.Contains(err.Error(), path) || !bytes.Equal(read(), damaged) {
					t.Errorf("a file of %d bytes: want it named and left alone, but the error is %v", len(damaged), err)
				}
			}
		})
	}
}

func TestLoadPairRefusesAnothersKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pair.pem")
	key, err := NewKey()
	must(t, err)
	must(t, WritePair(path, issue(t, newAuthority(t), Subject{User: "alice"}).Raw, key))
	if _, err := LoadPair(path); err == nil {
		t.Error("it was loaded")
	}
}

func TestLoadPoolRefusesAFileWithoutCertificates(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.pem")
	_, err := EnsureKey(path)
	must(t, err)
	if _, err := LoadPool(path); err == nil {
		t.Error("it was loaded")
	}
}

func TestPublicKeys(t *testing.T) {
	key, err := NewKey()
	must(t, err)
	text, err := EncodePublicKey(&key.PublicKey)
	must(t, err)
	if parsed, err := ParsePublicKey(text); err != nil || !parsed.Equal(&key.PublicKey) {
		t.Errorf("it was read as %v, with error %v", parsed, err)
	}
	private, err := encodeKey(key)
	must(t, err)
	other, err := x509.MarshalPKIXPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	must(t, err)
	for what, text := range map[string][]byte{"nothing": nil, "a private key": private, "another algorithm": pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: other})} {
		if _, err := ParsePublicKey(string(text)); err == nil {
			t.Errorf("%s was taken for a public key", what)
		}
	}
}
