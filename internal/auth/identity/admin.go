package identity

import (
	"crypto/tls"
	"crypto/x509"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// AdminEntry issues an administrator's credentials, for use from the host.
func (d AuthorityDir) AdminEntry(cluster *spec.Cluster, now time.Time) (kubeconfig.Entry, error) {
	users, err := d.Users()
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	subject := pki.Subject{User: Admin, Groups: []string{AdminGroup}}
	if users.AdminGroup != "" {
		subject.Groups = append(subject.Groups, users.AdminGroup)
	}
	return d.entry(cluster, subject, now, AdminLifetime)
}

// UserEntry issues a user's credentials.
func (d AuthorityDir) UserEntry(cluster *spec.Cluster, user User, now time.Time) (kubeconfig.Entry, error) {
	entry, err := d.entry(cluster, pki.Subject{User: user.Name, Groups: []string{user.Group}}, now, user.Expires.Sub(now))
	// Under the administrator's name, raftup would take it for its own when it renews kubeconfigs.
	entry.Name, entry.Namespace = user.Name+"@"+entry.Name, user.Namespace
	return entry, err
}

func (d AuthorityDir) entry(cluster *spec.Cluster, subject pki.Subject, now time.Time, lifetime time.Duration) (kubeconfig.Entry, error) {
	authority, err := d.Cluster()
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	pair, err := authority.Issue(subject, now, lifetime)
	return kubeconfig.Entry{Name: cluster.Context(), Server: cluster.API.URL(), CA: authority.PEM(), Cert: pair.Certificate, Key: pair.Key}, err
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
	for _, file := range cluster.Kubeconfigs {
		if err := kubeconfig.Refresh(file, entry); err != nil {
			warn(err)
		}
	}
	encoded, err := kubeconfig.Encode(entry)
	if err != nil {
		return err
	}
	return disk.WriteFile(folder.Kubeconfig(), encoded, 0o600)
}
