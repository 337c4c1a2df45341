package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
)

func (c *Cluster) keys() identity.AuthorityDir { return identity.AuthorityDir(c.Folder.AuthorityDir()) }

// ListUsers returns the administrator, and then the others.
func ListUsers(folder home.Cluster) ([]identity.User, error) {
	if _, err := folder.Load(); err != nil {
		return nil, err
	}
	users, err := identity.AuthorityDir(folder.AuthorityDir()).Users()
	admin := identity.User{Name: identity.AdminName, Role: "cluster-admin"}
	if certificate := identity.AdminCertificate(folder); certificate != nil {
		admin.Expires = certificate.NotAfter
	}
	return append([]identity.User{admin}, users.List...), err
}

// AddUser returns a kubeconfig for a person. With replace, any earlier one of that name ends.
func (c *Cluster) AddUser(ctx context.Context, user identity.User, server string, replace bool) ([]byte, error) {
	users, err := c.keys().Users()
	if err := errors.Join(err, identity.ValidateUserName(user.Name), c.requireControlPlane()); err != nil {
		return nil, err
	}
	earlier := users.Index(user.Name)
	if (earlier >= 0 || user.Name == identity.AdminName) && !replace {
		return nil, fmt.Errorf("the user %q exists: --replace ends that credential, and gives a new one", user.Name)
	} else if earlier < 0 && len(users.List) >= identity.MaxUsers {
		return nil, fmt.Errorf("a cluster has at most %d users", identity.MaxUsers)
	}
	if err := c.confine(ctx, user); err != nil {
		return nil, err
	}
	user.Group = identity.NewGroup()
	entry, err := c.issue(ctx, user.Grant(time.Now()))
	if err != nil {
		return nil, err
	}
	// Under the administrator's name, raftup would take it for its own when it renews kubeconfigs.
	entry.Name, entry.Namespace = user.Name+"@"+entry.Name, user.Namespace
	if server != "" {
		entry.Server = server
	} else if !c.Spec.Detached && c.Spec.API.OnHost().Addr().IsLoopback() {
		c.report.Warnf("the kubeconfig names %s, which works on this computer or through `ssh -L`: --server names another address", entry.Server)
	}
	if !users.Shared && !c.Spec.Detached {
		c.report.Printf("From now on, pods get your registry logins only for the registries that you name with `raftup configure --lend-login`.")
	}
	users.Shared, users.List = true, append(slices.DeleteFunc(users.List, func(other identity.User) bool { return other.Name == user.Name }), user)
	if err := c.changeUsers(ctx, users, earlier >= 0); err != nil {
		return nil, err
	}
	return kubeconfig.Encode(entry)
}

// ReplaceAdmin ends every copy of the administrator's credential, and renews the kubeconfigs that raftup has written.
func (c *Cluster) ReplaceAdmin(ctx context.Context) error {
	users, err := c.keys().Users()
	if err := errors.Join(err, c.requireControlPlane()); err != nil {
		return err
	}
	users.AdminGroup = identity.NewGroup()
	// The old credential can ask for nothing afterwards.
	entry, err := c.issue(ctx, users.AdminGrant())
	if err != nil {
		return err
	}
	if err := c.setUsers(ctx, users, true); err != nil {
		return err
	}
	return identity.StoreAdmin(c.Folder, c.Spec, entry, func(err error) { c.report.Warnf("%v", err) })
}

// RemoveUser returns once the credential is refused, and its open connections are cut.
func (c *Cluster) RemoveUser(ctx context.Context, name string) error {
	users, err := c.keys().Users()
	if err := errors.Join(err, c.requireControlPlane()); err != nil {
		return err
	}
	index := users.Index(name)
	if name == identity.AdminName {
		return errors.New("the administrator cannot be removed: `raftup user add admin --replace` ends its credential, and gives a new one")
	} else if index < 0 {
		// An earlier attempt may have been cut short.
		return errors.Join(fmt.Errorf("there is no user %q: see `raftup user list`", name), c.changeUsers(ctx, users, false))
	}
	users.List = slices.Delete(users.List, index, index+1)
	return c.changeUsers(ctx, users, true)
}

func (c *Cluster) changeUsers(ctx context.Context, users identity.Users, cut bool) error {
	if err := c.setUsers(ctx, users, cut); err != nil {
		return err
	}
	return c.bindUsers(ctx)
}

func (c *Cluster) setUsers(ctx context.Context, users identity.Users, cut bool) error {
	before, err := c.keys().Users()
	if err != nil {
		return err
	}
	if err := order(ctx, c, keeperapi.SetUsers, keeperapi.UsersChange{Before: before, After: users, Cut: cut}); err != nil || !c.Spec.Detached {
		return err
	}
	return c.keys().SaveUsers(users)
}
