package identity

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/state/spec"
)

func TestCertificatesNameTheCredentialThatTheyAre(t *testing.T) {
	keys, now, cluster := AuthorityDir(t.TempDir()), time.Now(), &spec.Cluster{Name: "rack"}
	ann := User{Name: "ann", Namespace: "team", Expires: now.Add(48 * time.Hour), Group: NewGroup()}
	users := Users{AdminGroup: NewGroup(), List: []User{ann}}
	if err := errors.Join(keys.Ensure(now), keys.SaveUsers(users)); err != nil {
		t.Fatal(err)
	}
	admin, adminErr := keys.AdminEntry(cluster, now)
	entry, err := keys.Entry(cluster, ann.Grant(now), now)
	adminPair, adminPairErr := tls.X509KeyPair(admin.Cert, admin.Key)
	pair, pairErr := tls.X509KeyPair(entry.Cert, entry.Key)
	if err := errors.Join(adminErr, err, adminPairErr, pairErr); err != nil {
		t.Fatal(err)
	}
	if groups := adminPair.Leaf.Subject.Organization; !slices.Contains(groups, AdminGroup) || !slices.Contains(groups, users.AdminGroup) {
		t.Errorf("the administrator is in %q", groups)
	}
	if leaf := pair.Leaf; leaf.Subject.CommonName != "ann" || !slices.Equal(leaf.Subject.Organization, []string{ann.Group}) || leaf.NotAfter.Sub(ann.Expires).Abs() > time.Second {
		t.Errorf("the user is %s until %s", leaf.Subject, leaf.NotAfter)
	}
	if !users.IsAdmin(adminPair.Leaf) || users.IsAdmin(pair.Leaf) || (Users{AdminGroup: NewGroup()}).IsAdmin(adminPair.Leaf) {
		t.Error("a user or a replaced credential passes for the administrator, or the administrator does not")
	}
}

func TestNoUserPassesForAProgram(t *testing.T) {
	for _, name := range []string{Admin, Keeper, Signer, KubeletClient, FrontProxy, AgentPrefix + "a", KubeletPrefix + "a", "", "-a", "a b", "a\n", strings.Repeat("a", 65)} {
		if ValidateUserName(name) == nil {
			t.Errorf("%q may name a user", name)
		}
	}
	if err := ValidateUserName("Ann.Lee+ci@example.com"); err != nil {
		t.Error(err)
	}
}
