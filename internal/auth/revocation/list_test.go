package revocation

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"k8s.io/apiserver/pkg/authentication/user"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/spec"
)

func holder(node string, key int) identity.Holder {
	return identity.Holder{Node: node, Key: fmt.Sprintf("%032x", key)}
}

func holders(all ...identity.Holder) []identity.Holder { return all }

// subjects are a user and its groups, with spaces between them.
func named(h identity.Holder) string {
	return identity.KubeletPrefix + h.Node + " system:nodes " + h.Group()
}

// requireVerdicts asks both forms of the rule, the one in CEL through upstream's own matcher.
func requireVerdicts(t *testing.T, list List, refused, accepted []string) {
	t.Helper()
	var conditions []apiserver.WebhookMatchCondition
	for _, authorizer := range RefusalOf(list, identity.Users{}).Authorizers("") {
		conditions = append(conditions, apiserver.WebhookMatchCondition{Expression: authorizer.Webhook.MatchConditions[0].Expression})
	}
	matcher, problems := validation.ValidateAndCompileMatchConditions(authorizationcel.NewDefaultCompiler(), conditions)
	if len(problems) > 0 {
		t.Fatalf("%.500s", problems[0].Detail)
	}
	for want, subjects := range map[bool][]string{true: refused, false: append(accepted, identity.Admin, "crowd"+strings.Repeat(" group", 5000))} {
		for _, subject := range subjects {
			words := strings.Fields(subject)
			if got := list.Refuses(&x509.Certificate{Subject: pkix.Name{CommonName: words[0], Organization: words[1:]}}); got != want {
				t.Errorf("%.99s: refused is %t", subject, got)
			}
			var got bool
			var err error
			if matcher != nil {
				got, err = matcher.Eval(t.Context(), &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
					User: words[0], Groups: words[1:], Extra: map[string]authorizationv1.ExtraValue{user.CredentialIDKey: {"X509SHA256=0"}},
				}})
			}
			if got != want || err != nil {
				t.Errorf("%.99s: the condition is %t, %v", subject, got, err)
			}
		}
	}
}

func TestWhatLeavesIsRevokedUntilItHasExpired(t *testing.T) {
	now, old, other, heir := time.Now(), holder("a", 1), holder("b", 2), holder("a", 3)
	list := List{}.With(holders(old, other), now)
	if RefusalOf(list, identity.Users{}).Authorizers("") != nil {
		t.Error("a cluster that has revoked nothing pays for an authorizer")
	}
	list = list.With(holders(heir, other), now)
	requireVerdicts(t, list, []string{named(old), user.KubeProxy + " " + old.Group()}, []string{named(heir), named(other), named(holder("unknown", 4)), "system:node:own"})
	if list.MayRenew(old) || list.MayRenew(holder("b", 9)) || !list.MayRenew(heir) || list.With(nil, now).MayRenew(heir) {
		t.Errorf("the wrong keys may renew: %+v", list)
	}
	requireVerdicts(t, list.With(holders(heir, other), now.Add(identity.LeafLifetime)), []string{named(old)}, nil)
	if later := list.With(holders(heir, other), now.Add(memory)); later.Condition() != "" {
		t.Errorf("the list still holds %+v", later)
	}
	requireVerdicts(t, list.With(holders(old, other), now), []string{named(heir)}, []string{named(old)})
}

func TestUnnamedCertificatesCountOnlyForMachinesThatNeedThem(t *testing.T) {
	now, a, b := time.Now(), holder("a", 1), holder("b", 2)
	list := Rebuilt(holders(a, b), now).With(holders(a, b), now)
	requireVerdicts(t, list, []string{"system:node:gone", named(holder("gone", 3))}, []string{"system:node:a", "raftup:agent:a", user.KubeProxy, named(a)})
	list = list.With(holders(holder("a", 4), b), now)
	requireVerdicts(t, list, []string{"system:node:a", "raftup:agent:a", named(a)}, []string{"system:node:b", user.KubeProxy, named(holder("a", 4))})
	requireVerdicts(t, list.WithNamed("b"), []string{"system:node:b", user.KubeProxy}, []string{named(b)})
	requireVerdicts(t, list.With(holders(a, b), now), nil, []string{"system:node:a"})
	if later := list.With(holders(holder("a", 4), b), now.Add(memory)); later.Condition() != "" || later.Unnamed() != nil {
		t.Errorf("the list still holds %+v", later)
	}
}

func TestAFullListForgetsNobody(t *testing.T) {
	now, long := time.Now(), func(i int) identity.Holder { return holder(fmt.Sprintf("%063d", i), i) }
	var list List
	for i := range MaxRevoked + 1 {
		list = list.With(holders(long(i)), now)
	}
	requireVerdicts(t, list, []string{named(long(0))}, []string{named(long(MaxRevoked)), named(holder("unknown", 0))})
	if list = list.With(holders(long(-1)), now); len(list.Revoked) != MaxRevoked {
		t.Errorf("the list has %d entries", len(list.Revoked))
	}
	requireVerdicts(t, list, []string{named(long(0)), named(long(1))}, []string{named(long(-1))})

	var all []identity.Holder
	for i := range spec.MaxMachines {
		all = append(all, long(i), holder(spec.WorkerName(1000000+i), i))
	}
	machines := make([]identity.Holder, spec.MaxMachines)
	for i := range machines {
		machines[i] = long(i)
	}
	requireVerdicts(t, Rebuilt(machines, now).With(all, now), []string{named(long(-1))}, []string{named(long(7))})
}
