package revocation

import (
	"fmt"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"

	"raftup.dev/raftup/internal/auth/identity"
)

// requireRefusals asks upstream's own matcher.
func requireRefusals(t *testing.T, refusal Refusal, refused, accepted []string) {
	t.Helper()
	condition := apiserver.WebhookMatchCondition{Expression: refusal.Authorizers("")[0].Webhook.MatchConditions[0].Expression}
	matcher, problems := validation.ValidateAndCompileMatchConditions(authorizationcel.NewDefaultCompiler(), []apiserver.WebhookMatchCondition{condition})
	if len(problems) > 0 {
		t.Fatalf("%.500s", problems[0].Detail)
	}
	for want, subjects := range map[bool][]string{true: append(refused, refusal.Witness()), false: append(accepted, "nobody", "system:node:a system:nodes")} {
		for _, subject := range subjects {
			words := strings.Fields(subject)
			got, err := matcher.Eval(t.Context(), &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: words[0], Groups: words[1:]}})
			if got != want || err != nil {
				t.Errorf("%s: the condition is %t, %v", subject, got, err)
			}
		}
	}
}

func TestOnlyAUsersPresentCredentialCounts(t *testing.T) {
	earlier, present, admin := identity.NewGroup(), identity.NewGroup(), identity.Admin+" "+identity.AdminGroup
	users := identity.Users{Shared: true, List: []identity.User{{Name: "ann", Group: present}}}
	requireRefusals(t, RefusalOf(List{}, users), []string{"ann " + earlier}, []string{"ann " + present, admin})
	users.List = nil
	requireRefusals(t, RefusalOf(List{}, users), []string{"ann " + present}, []string{admin})
}

func TestTheAdministratorsCredentialCanBeReplaced(t *testing.T) {
	earlier, present, admin := identity.NewGroup(), identity.NewGroup(), identity.Admin+" "+identity.AdminGroup+" "
	for _, shared := range []bool{false, true} {
		requireRefusals(t, RefusalOf(List{}, identity.Users{AdminGroup: present, Shared: shared}), []string{admin, admin + earlier}, []string{admin + present})
	}
}

func TestFullListsOfUsersAndNodesFitOneCondition(t *testing.T) {
	now, users := time.Now(), identity.Users{Shared: true, AdminGroup: identity.NewGroup()}
	for range identity.MaxUsers {
		users.List = append(users.List, identity.User{Group: identity.NewGroup()})
	}
	long := func(i int) identity.Holder { return holder(fmt.Sprintf("%063d", i), i) }
	var nodes List
	for i := range MaxRevoked + 1 {
		nodes = nodes.With(holders(long(i)), now)
	}
	requireRefusals(t, RefusalOf(nodes, users),
		[]string{named(long(0)), "ann " + identity.NewGroup()}, []string{named(long(MaxRevoked)), "ann " + users.List[identity.MaxUsers-1].Group})
}
