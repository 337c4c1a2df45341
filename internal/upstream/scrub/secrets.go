package scrub

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kubernetes/pkg/serviceaccount"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/operator/certificate"
	"raftup.dev/raftup/internal/state/snapshot"
)

// operatorSecret is the built-in operator's. Those of an operator from the chart are known by their content.
const operatorSecret = "secrets/raftup-system/raftup-operator-certificates"

// credentials are a clone's own. For a snapshot they are empty.
type credentials struct {
	authority []byte
	tokens    serviceaccount.TokenGenerator
	metrics   pki.Pair
	nodeKeys  map[string]string
}

func loadCredentials(clone *snapshot.CloneKeys) (own credentials, err error) {
	if clone == nil {
		return own, nil
	}
	keys := identity.AuthorityDir(clone.AuthorityDir)
	authority, err := keys.Cluster()
	if err != nil {
		return own, err
	}
	own.authority, own.nodeKeys = authority.PEM(), clone.NodeKeys
	tokenKey, err := keys.LoadTokenKey()
	if err != nil {
		return own, err
	}
	if own.tokens, err = serviceaccount.JWTTokenGenerator(serviceaccount.LegacyIssuer, tokenKey); err != nil {
		return own, err
	}
	own.metrics, err = addon.NewMetricsCertificate(time.Now())
	return own, err
}

func (o objects) scrubSecrets(ctx context.Context, own credentials) error {
	// An operator that finds no Secret makes new certificates, and has its CRD trust them.
	o.Delete(o.prefix + operatorSecret)
	return o.editValues(ctx, "secrets/", func(key string, value []byte) ([]byte, error) {
		return editStored(value, func(secret *corev1.Secret) (bool, error) {
			if secret.Type == corev1.SecretTypeServiceAccountToken {
				return true, own.renewToken(ctx, secret)
			}
			if _, err := certificate.Decode(secret.Data); err == nil && strings.HasSuffix(key, "-certificates") {
				o.Delete(key)
			}
			return false, nil
		})
	})
}

// renewToken does the token controller's work. A value that the user gave in place of a token stays.
func (c credentials) renewToken(ctx context.Context, secret *corev1.Secret) error {
	for name, text := range secret.Annotations {
		voidTokensIn(&text) // kubectl apply keeps a copy of the object here.
		secret.Annotations[name] = text
	}
	account := corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: secret.Namespace, Name: secret.Annotations[corev1.ServiceAccountNameKey], UID: types.UID(secret.Annotations[corev1.ServiceAccountUIDKey]),
	}}
	if len(secret.Data) == 0 {
		return nil // The controller had not come to it.
	}
	secret.Data[corev1.ServiceAccountRootCAKey] = c.authority
	if token := secret.Data[corev1.ServiceAccountTokenKey]; len(token) > 0 && !voidPlainTokens(token) {
		return nil
	}
	delete(secret.Data, corev1.ServiceAccountTokenKey)
	if c.tokens == nil || account.UID == "" {
		return nil
	}
	public, private := serviceaccount.LegacyClaims(account, *secret)
	token, err := c.tokens.GenerateToken(ctx, public, private)
	secret.Data[corev1.ServiceAccountTokenKey] = []byte(token)
	return err
}

// scrubMetricsServer replaces the add-on's certificate, and the copy that the API server checks it against.
func (o objects) scrubMetricsServer(ctx context.Context, own credentials) error {
	replaced := false
	if err := editEach(ctx, o, "secrets/"+metav1.NamespaceSystem+"/"+addon.MetricsName, func(secret *corev1.Secret) (bool, error) {
		if secret.Name != addon.MetricsName || !slices.ContainsFunc(secret.ManagedFields, setKey) {
			return false, nil
		}
		secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey], replaced = own.metrics.Certificate, own.metrics.Key, true
		return true, nil
	}); err != nil || !replaced {
		return err
	}
	return editEach(ctx, o, "apiregistration.k8s.io/apiservices/", func(api *apiregistrationv1.APIService) (bool, error) {
		api.Spec.CABundle = own.metrics.Certificate
		service := api.Spec.Service
		return service != nil && service.Namespace == metav1.NamespaceSystem && service.Name == addon.MetricsName && !api.Spec.InsecureSkipTLSVerify, nil
	})
}

// setKey reports whether raftup, and not a user, has put the key into a Secret.
func setKey(fields metav1.ManagedFieldsEntry) bool {
	return fields.Manager == apply.FieldManager && fields.FieldsV1 != nil && strings.Contains(fields.FieldsV1.GetRawString(), `"f:`+corev1.TLSPrivateKeyKey+`"`)
}
