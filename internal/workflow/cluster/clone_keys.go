package cluster

import (
	"bytes"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/snapshot"
)

func (c *cloning) makeKeys() (snapshot.CloneKeys, error) {
	keys, err := c.makeNodeKeys(c.Folder.AuthorityDir())
	return keys, errors.Join(err, c.makeAuthority())
}

// makeNodeKeys leaves it to the keeper to issue the certificates, as at every start.
func (c *cloning) makeNodeKeys(authorityDir string) (snapshot.CloneKeys, error) {
	keys := snapshot.CloneKeys{AuthorityDir: authorityDir, NodeKeys: map[string]string{}}
	for _, node := range c.Spec.Nodes {
		dir := c.Folder.Node(node.Name).Path(nodefs.CredentialsDir)
		// A node that has never started lacks the folders above, which pods must be able to enter.
		if err := disk.MakeFolder(c.Folder.Node(node.Name).Path(nodefs.StateDir), 0o755); err != nil {
			return keys, err
		}
		if err := disk.MakeFolder(dir, 0o700); err != nil {
			return keys, err
		}
		key, err := identity.CredentialsDir(dir).NodeKey()
		if err != nil {
			return keys, err
		}
		if keys.NodeKeys[node.Name], err = pki.EncodePublicKey(&key.PublicKey); err != nil {
			return keys, err
		}
	}
	return keys, nil
}

// renewEncryptedTokens has the token controller fill in again the Secrets that only the API server can read.
func (c *cloning) renewEncryptedTokens(ctx context.Context) error {
	if !snapshot.Encrypts(c.Spec) {
		return nil
	}
	return c.awaitAPI(ctx, "new tokens", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, api kubernetes.Interface) error {
		secrets, err := api.CoreV1().Secrets("").List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)})
		if err != nil {
			return err
		}
		for _, secret := range secrets.Items {
			// The controller cannot have filled in an immutable one.
			if !bytes.HasPrefix(secret.Data[corev1.ServiceAccountTokenKey], []byte("eyJ")) || secret.Immutable != nil && *secret.Immutable {
				continue
			}
			delete(secret.Data, corev1.ServiceAccountTokenKey)
			if _, err := api.CoreV1().Secrets(secret.Namespace).Update(ctx, &secret, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}
