package component

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const revocationKubeconfig = "revocation.kubeconfig"

// AuthorizationFile holds AuthorizationConfig. The keeper writes it, and the API server follows its changes.
func AuthorizationFile(dir identity.AuthorityDir) string {
	return filepath.Join(string(dir), "authorization.yaml")
}

// AuthorizationConfig lists the API server's authorizers: the one that refuses the revoked, and then the cluster's.
// readFile takes a path on the control plane.
func AuthorizationConfig(settings spec.Kubernetes, revoked revocation.Refusal, readFile func(string) ([]byte, error)) ([]byte, error) {
	asked, err := settings.Authorization()
	if err != nil {
		return nil, err
	}
	own, err := usersAuthorizers(asked, readFile)
	if err != nil {
		return nil, fmt.Errorf("read the API server's --authorization-config %s, which must be in one of the control plane's mounts: %w", asked.ConfigFile, err)
	}
	return yaml.Marshal(apiserverv1.AuthorizationConfiguration{
		TypeMeta:    metav1.TypeMeta{APIVersion: apiserverv1.SchemeGroupVersion.String(), Kind: "AuthorizationConfiguration"},
		Authorizers: append(revoked.Authorizers(nodefs.RunDir+"/"+revocationKubeconfig), own...),
	})
}

func usersAuthorizers(asked spec.Authorization, readFile func(string) ([]byte, error)) (authorizers []apiserverv1.AuthorizerConfiguration, err error) {
	if asked.ConfigFile != "" {
		content, err := readFile(asked.ConfigFile)
		if err != nil {
			return nil, err
		}
		// Every version of that file has the same fields.
		var config apiserverv1.AuthorizationConfiguration
		if err = yaml.UnmarshalStrict(content, &config); err == nil && len(config.Authorizers) == 0 {
			err = errors.New("it names no authorizer")
		}
		return config.Authorizers, err
	}
	for _, mode := range asked.Modes {
		authorizer := apiserverv1.AuthorizerConfiguration{Type: mode, Name: strings.ToLower(mode)}
		if mode == string(apiserverv1.TypeWebhook) {
			authorizer.Name, authorizer.Webhook = "default", usersWebhook(asked)
		}
		authorizers = append(authorizers, authorizer)
	}
	return authorizers, nil
}

// usersWebhook is what upstream makes of the same flags.
func usersWebhook(asked spec.Authorization) *apiserverv1.WebhookConfiguration {
	// Caching is the default, and Kubernetes 1.33 refuses these fields.
	caches := func(ttl time.Duration) *bool {
		if ttl == 0 {
			return new(false)
		}
		return nil
	}
	return &apiserverv1.WebhookConfiguration{
		AuthorizedTTL:              metav1.Duration{Duration: asked.AuthorizedTTL},
		CacheAuthorizedRequests:    caches(asked.AuthorizedTTL),
		UnauthorizedTTL:            metav1.Duration{Duration: asked.UnauthorizedTTL},
		CacheUnauthorizedRequests:  caches(asked.UnauthorizedTTL),
		Timeout:                    metav1.Duration{Duration: 30 * time.Second},
		FailurePolicy:              apiserverv1.FailurePolicyNoOpinion,
		SubjectAccessReviewVersion: asked.WebhookVersion,
		ConnectionInfo: apiserverv1.WebhookConnectionInfo{
			Type: apiserverv1.AuthorizationWebhookConnectionInfoTypeKubeConfigFile, KubeConfigFile: new(filepath.Join("/", asked.WebhookFile)),
		},
	}
}

// revocationWebhook leads to the agent over TLS, so that a pod that takes its port cannot answer for it.
func (n Node) revocationWebhook() (File, error) {
	return kubeconfigFile(revocationKubeconfig, clientcmdv1.Cluster{
		Server: n.OwnURL(nodefs.JoinPort) + revocation.WebhookPath, CertificateAuthority: Credentials.Authority(),
	}, clientcmdv1.AuthInfo{})
}
