package identity

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// Grant describes a person's credential.
type Grant struct {
	Subject  pki.Subject   `json:"subject"`
	Lifetime time.Duration `json:"lifetime"`
}

// AdminGrant is the administrator's.
func (u Users) AdminGrant() Grant {
	subject := pki.Subject{User: Admin, Groups: []string{AdminGroup}}
	if u.AdminGroup != "" {
		subject.Groups = append(subject.Groups, u.AdminGroup)
	}
	return Grant{subject, AdminLifetime}
}

// IsAdmin reports whether a verified certificate is the administrator's, and has not been replaced.
func (u Users) IsAdmin(certificate *x509.Certificate) bool {
	wanted := u.AdminGrant().Subject
	return certificate.Subject.CommonName == wanted.User &&
		!slices.ContainsFunc(wanted.Groups, func(group string) bool { return !slices.Contains(certificate.Subject.Organization, group) })
}

// Grant is a user's.
func (u User) Grant(now time.Time) Grant {
	return Grant{pki.Subject{User: u.Name, Groups: []string{u.Group}}, u.Expires.Sub(now)}
}

// AdminEntry issues an administrator's credentials, for use from the host.
func (d AuthorityDir) AdminEntry(cluster *spec.Cluster, now time.Time) (kubeconfig.Entry, error) {
	users, err := d.Users()
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	return d.Entry(cluster, users.AdminGrant(), now)
}

// Entry issues a credential.
func (d AuthorityDir) Entry(cluster *spec.Cluster, grant Grant, now time.Time) (kubeconfig.Entry, error) {
	authority, err := d.Cluster()
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	pair, err := authority.Issue(grant.Subject, now, grant.Lifetime)
	return kubeconfig.Entry{Name: cluster.Context(), Server: cluster.Server(), CA: authority.PEM(), Cert: pair.Certificate, Key: pair.Key}, err
}

// AdminCertificate returns the certificate in the cluster's own kubeconfig, or nil if it cannot be read.
func AdminCertificate(folder home.Cluster) *x509.Certificate {
	config, err := clientcmd.LoadFromFile(folder.Kubeconfig())
	if err != nil {
		return nil
	}
	for _, user := range config.AuthInfos {
		if pair, err := tls.X509KeyPair(user.ClientCertificateData, user.ClientKeyData); err == nil {
			return pair.Leaf
		}
	}
	return nil
}

// RenewKubeconfigs puts new credentials into the cluster's own kubeconfig and
// into the users' files that hold the cluster. Trouble with those goes to warn.
func RenewKubeconfigs(folder home.Cluster, cluster *spec.Cluster, warn func(error)) error {
	entry, err := AuthorityDir(folder.AuthorityDir()).AdminEntry(cluster, time.Now())
	if err != nil {
		return err
	}
	return StoreAdmin(folder, cluster, entry, warn)
}

// StoreAdmin is RenewKubeconfigs with credentials that were issued elsewhere.
func StoreAdmin(folder home.Cluster, cluster *spec.Cluster, entry kubeconfig.Entry, warn func(error)) error {
	write := kubeconfig.Refresh
	if cluster.Detached {
		write = kubeconfig.Move
	}
	for _, file := range cluster.Kubeconfigs {
		if err := write(file, entry); err != nil {
			warn(err)
		}
	}
	encoded, err := kubeconfig.Encode(entry)
	if err != nil {
		return err
	}
	return disk.WriteFile(folder.Kubeconfig(), encoded, 0o600)
}
