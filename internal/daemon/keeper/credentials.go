package keeper

import (
	"context"
	"log/slog"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
)

func (k *keeper) keys() identity.AuthorityDir { return identity.AuthorityDir(k.folder.AuthorityDir()) }

// renewKubeconfigs also ends the work of a command that replaced the credential, and was cut short.
func (k *keeper) renewKubeconfigs(context.Context) error {
	if admin := identity.AdminCertificate(k.folder); admin != nil && !pki.Due(admin, time.Now()) && k.Record().Users.IsAdmin(admin) {
		return nil
	}
	cluster, err := k.folder.Load()
	if err != nil {
		return err
	}
	return identity.RenewKubeconfigs(k.folder, cluster, func(err error) { slog.Warn("cannot renew a kubeconfig", "error", err) })
}
