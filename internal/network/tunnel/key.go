package tunnel

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"raftup.dev/raftup/internal/linux/disk"
)

const keyFormat = 1

// Key is a private WireGuard key.
type Key struct{ private *ecdh.PrivateKey }

type storedKey struct {
	FormatVersion int    `json:"formatVersion"`
	Private       []byte `json:"private"`
}

// LoadKey reads what EnsureKey stored.
func LoadKey(path string) (Key, error) {
	stored, err := disk.ReadJSON[storedKey](path, keyFormat)
	if err != nil {
		return Key{}, err
	}
	private, err := ecdh.X25519().NewPrivateKey(stored.Private)
	if err != nil {
		return Key{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return Key{private}, nil
}

// EnsureKey reads a key, and makes it first if the file is missing.
func EnsureKey(path string) (Key, error) {
	if key, err := LoadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	private, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return Key{}, err
	}
	return Key{private}, disk.WriteJSON(path, storedKey{keyFormat, private.Bytes()})
}

// Public is the key's public half, in base64 as WireGuard's tools show it.
func (k Key) Public() string { return base64.StdEncoding.EncodeToString(k.private.PublicKey().Bytes()) }

// ValidateKey checks a public key.
func ValidateKey(public string) error {
	_, err := parseKey(public)
	return err
}

func parseKey(public string) (wgtypes.Key, error) {
	key, err := wgtypes.ParseKey(public)
	if err != nil {
		return key, fmt.Errorf("%q is not a WireGuard key", public)
	}
	return key, nil
}
