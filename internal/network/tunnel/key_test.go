package tunnel

import (
	"os"
	"path/filepath"
	"testing"

	"raftup.dev/raftup/internal/network/testnet"
)

// The key is Alice's in RFC 7748.
func TestKeyOfFormat1(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.json")
	testnet.Must(t, os.WriteFile(path, []byte(`{"formatVersion": 1, "private": "dwdtCnMYpX08FsFyUbJmRd9ML4frwJkqsXf7pR25LCo="}`), 0o600))
	key, err := EnsureKey(path)
	testnet.Must(t, err)
	if got := key.Public(); got != "hSDwCYkwp1R0i33ctD73Wg2/Og0mOBr066SpjqqbTmo=" {
		t.Errorf("its public half is %s", got)
	}
}
