package component

import (
	"context"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

// IssueCredentials replaces all of the node's certificates, for a caller that holds the cluster's keys.
func (n Node) IssueCredentials(ctx context.Context, into identity.CredentialsDir, keys identity.AuthorityDir, now time.Time) error {
	authority, err := keys.Cluster()
	if err != nil {
		return err
	}
	if err := disk.MakeFolder(string(into), 0o700); err != nil {
		return err
	}
	if err := disk.WriteFile(into.Authority(), authority.PEM(), 0o644); err != nil {
		return err
	}
	if n.Role == spec.ControlPlane {
		if err := into.RenewControlPlane(keys, n.APINames, now); err != nil {
			return err
		}
	}
	if n.Role == spec.ControlPlane && n.Replicated {
		if err := into.RenewEtcd(keys, n.Name, n.Address.String(), now); err != nil {
			return err
		}
	}
	holder, err := into.Holder(n.Name)
	if err != nil {
		return err
	}
	return into.RenewNode(ctx, identity.SignForNode(authority, holder, n.Address.String(), now))
}
