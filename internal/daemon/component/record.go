package component

import (
	"bytes"
	"os"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/spec"
)

// StoreRecord writes a record beside the keys, with the files that follow from it, as far as they differ.
// readFile takes a path on the control plane.
func StoreRecord(keys identity.AuthorityDir, wanted record.Record, readFile func(string) ([]byte, error)) error {
	if stored, err := revocation.Load(keys); err != nil || !spec.Alike(stored, wanted.Revoked) {
		if err := disk.WriteJSON(revocation.File(keys), wanted.Revoked); err != nil {
			return err
		}
	}
	if stored, err := keys.Users(); err != nil || !stored.Alike(wanted.Users) {
		if err := keys.SaveUsers(wanted.Users); err != nil {
			return err
		}
	}
	if stored, err := record.Load(keys); err != nil || stored.Serial != wanted.Serial {
		if err := disk.WriteJSON(record.File(keys), wanted); err != nil {
			return err
		}
	}
	config, err := AuthorizationConfig(wanted.Description.Kubernetes, wanted.Refusal(), readFile)
	if stored, _ := os.ReadFile(AuthorizationFile(keys)); err != nil || bytes.Equal(stored, config) {
		return err
	}
	return disk.WriteFile(AuthorizationFile(keys), config, 0o600)
}
