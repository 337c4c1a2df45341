package component

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/apis/apiserver/load"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/state/spec"
)

func TestUsersAuthorizersFollowTheRevoked(t *testing.T) {
	file := filepath.Join(os.TempDir(), "webhook.kubeconfig")
	settings := spec.Kubernetes{APIServerArgs: []string{
		"--authorization-mode=Node,Webhook", "--authorization_mode=ABAC", "--authorization-policy-file=/policy",
		"--authorization-webhook-config-file=" + file, "--authorization-webhook-cache-authorized-ttl=0s",
	}}
	encoded, err := AuthorizationConfig(settings, revocation.RefusalOf(revocation.Rebuilt(nil, time.Now()), identity.Users{}), os.ReadFile)
	if err != nil {
		t.Fatal(err)
	}
	config, err := load.LoadFromData(encoded)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, authorizer := range config.Authorizers {
		names = append(names, authorizer.Name)
	}
	if want := []string{"revoked.raftup.dev", "node", "default", "abac"}; !slices.Equal(names, want) {
		t.Fatalf("got %q, want %q", names, want)
	}
	if own := config.Authorizers[2].Webhook; *own.ConnectionInfo.KubeConfigFile != file || own.CacheAuthorizedRequests || !own.CacheUnauthorizedRequests ||
		own.UnauthorizedTTL.Duration != 30*time.Second || own.SubjectAccessReviewVersion != "v1beta1" {
		t.Errorf("the user's webhook is %+v", own)
	}
	if asked, _ := settings.Authorization(); !slices.Equal(asked.OtherArgs, []string{"--authorization-policy-file=/policy"}) {
		t.Errorf("the API server gets %q", asked.OtherArgs)
	}
}
