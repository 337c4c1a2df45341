package revocation

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"

	"raftup.dev/raftup/internal/auth/identity"
)

// This file has one rule twice: in Go for raftup's servers, and in CEL for the API server.

// Refuses reports whether a client's certificate no longer counts.
func (l List) Refuses(certificate *x509.Certificate) bool {
	name, groups := certificate.Subject.CommonName, certificate.Subject.Organization
	if slices.ContainsFunc(groups, identity.IsHolderGroup) {
		return slices.ContainsFunc(groups, l.refusesGroup)
	}
	isNode := name == user.KubeProxy || strings.HasPrefix(name, identity.KubeletPrefix) || strings.HasPrefix(name, identity.AgentPrefix)
	return l.Incomplete() && isNode && !slices.Contains(l.unnamedUsers(), name)
}

func (l List) refusesGroup(group string) bool {
	if l.Incomplete() {
		return identity.IsHolderGroup(group) && !slices.Contains(l.memberGroups(), group)
	}
	return slices.Contains(l.revokedGroups(), group)
}

// Condition is Refuses for a SubjectAccessReview. It is empty if nothing is refused.
func (l List) Condition() string {
	// The prefix goes first, so that no number of other groups can exceed CEL's budget.
	named := fmt.Sprintf("g.startsWith(%q)", identity.HolderPrefix)
	switch {
	case l.Incomplete():
		// An administrator who impersonates a node has no credential of that node's.
		return fmt.Sprintf(`request.groups.exists(g, %[1]s) ? request.groups.exists(g, %[1]s && !(g in %s)) : `+
			`(request.user == %q || request.user.startsWith(%q) || request.user.startsWith(%q)) && %q in request.extra && !(request.user in %s)`,
			named, celList(l.memberGroups()), user.KubeProxy, identity.KubeletPrefix, identity.AgentPrefix, user.CredentialIDKey, celList(l.unnamedUsers()))
	case len(l.Revoked) > 0:
		return fmt.Sprintf("request.groups.exists(g, %s && g in %s)", named, celList(l.revokedGroups()))
	}
	return ""
}

func celList(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strconv.Quote(value)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}

func (l List) memberGroups() (groups []string) {
	for _, member := range l.Members {
		groups = append(groups, member.Group())
	}
	return groups
}

func (l List) revokedGroups() (groups []string) {
	for _, revoked := range l.Revoked {
		groups = append(groups, revoked.Group())
	}
	return groups
}

// unnamedUsers has kube-proxy while any machine needs it, since that user is the same on all nodes.
func (l List) unnamedUsers() (users []string) {
	for _, node := range l.Unnamed() {
		users = append(users, identity.KubeletPrefix+node, identity.AgentPrefix+node)
	}
	if len(users) > 0 {
		users = append(users, user.KubeProxy)
	}
	return users
}
