package revocation

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"

	"raftup.dev/raftup/internal/auth/identity"
)

// WebhookPath is where the control plane's agent serves Deny.
const WebhookPath = "/v1/revoked"

// Reason is what the holder of a revoked certificate is told.
const Reason = "this certificate is revoked, since its node or user was removed or has another key"

// Refusal is a condition in CEL, which the requests of the revoked meet. It is empty if there are none.
type Refusal string

// RefusalOf covers the nodes and the people whose certificates no longer count.
func RefusalOf(nodes List, users identity.Users) Refusal {
	var conditions, current []string
	if condition := nodes.Condition(); condition != "" {
		conditions = append(conditions, condition)
	}
	for _, user := range users.List {
		current = append(current, user.Group)
	}
	if users.AdminGroup != "" {
		current = append(current, users.AdminGroup)
		conditions = append(conditions, fmt.Sprintf("request.user == %q && !(%q in request.groups)", identity.Admin, users.AdminGroup))
	}
	// A restored cluster has another administrator's credential, and may not know that it has had users.
	if users.Shared || users.AdminGroup != "" {
		conditions = append(conditions, fmt.Sprintf("request.groups.exists(g, g.startsWith(%q) && !(g in %s))", identity.UserPrefix, celList(current)))
	}
	if len(conditions) == 0 {
		return ""
	}
	return Refusal("(" + strings.Join(conditions, ") || (") + ")")
}

// Authorizers returns what goes ahead of the API server's other authorizers.
//
// Upstream can refuse only through a webhook. The condition decides, so only the
// revoked wait for that call, and they alone are refused if it fails.
func (r Refusal) Authorizers(kubeconfig string) []apiserverv1.AuthorizerConfiguration {
	if r == "" {
		return nil
	}
	return []apiserverv1.AuthorizerConfiguration{{
		Type: string(apiserverv1.TypeWebhook),
		Name: "revoked.raftup.dev",
		Webhook: &apiserverv1.WebhookConfiguration{
			Timeout:                                  metav1.Duration{Duration: time.Second},
			FailurePolicy:                            apiserverv1.FailurePolicyDeny,
			SubjectAccessReviewVersion:               "v1",
			MatchConditionSubjectAccessReviewVersion: "v1",
			MatchConditions:                          []apiserverv1.WebhookMatchCondition{{Expression: fmt.Sprintf("request.user == %q || %s", r.Witness(), r)}},
			ConnectionInfo:                           apiserverv1.WebhookConnectionInfo{Type: apiserverv1.AuthorizationWebhookConnectionInfoTypeKubeConfigFile, KubeConfigFile: &kubeconfig},
		},
	}}
}

// Witness is a user whom the API server denies only once it has loaded this very condition.
func (r Refusal) Witness() string {
	return fmt.Sprintf("raftup:revoked:%.8x", sha256.Sum256([]byte(r)))
}

// Deny is the webhook. It is asked only about the revoked, so anyone may call it and learns nothing.
func Deny(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(authorizationv1.SubjectAccessReview{ // The caller is gone.
		TypeMeta: metav1.TypeMeta{APIVersion: authorizationv1.SchemeGroupVersion.String(), Kind: "SubjectAccessReview"},
		Status:   authorizationv1.SubjectAccessReviewStatus{Denied: true, Reason: Reason},
	})
}
