package identity

import (
	"time"

	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/state/spec"
)

// AdminEntry issues an administrator's credentials, for use from the host.
func (d AuthorityDir) AdminEntry(cluster *spec.Cluster, now time.Time) (kubeconfig.Entry, error) {
	authority, err := d.Cluster()
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	pair, err := authority.Issue(pki.Subject{User: Admin, Groups: []string{AdminGroup}}, now, AdminLifetime)
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	return kubeconfig.Entry{Cluster: cluster.Name, Server: cluster.API.URL(), CA: authority.PEM(), Cert: pair.Certificate, Key: pair.Key}, nil
}
