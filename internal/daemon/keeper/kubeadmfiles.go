package keeper

import (
	"errors"
	"os"
	"time"

	"k8s.io/client-go/util/keyutil"

	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/network/cni"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// kubeadmFiles are those that charts, DaemonSets and patches expect of a node that kubeadm has made.
// Each boot writes them anew, and each that holds a credential is one of nodefs.KubeadmCredentials.
func (k *keeper) kubeadmFiles(config component.Node) ([]etcFile, error) {
	files := []etcFile{
		{name: "crictl.yaml", content: "runtime-endpoint: unix://" + nodefs.UsualContainerdSocket + "\n"},
		{name: "kubernetes/pki/ca.crt", content: string(k.authority.PEM())},
	}
	if !config.Network.CustomCNI {
		network, err := cni.Config(config.Network, config.PodRange, component.PodLeasesDir, config.Policies)
		if err != nil {
			return nil, err
		}
		files = append(files, etcFile{name: "cni/net.d/" + component.PodNetworkFile, content: string(network)})
	}
	if config.Role != spec.ControlPlane {
		return files, nil
	}
	keys, err := k.controlPlaneFiles(config)
	return append(files, keys...), err
}

func (k *keeper) controlPlaneFiles(config component.Node) ([]etcFile, error) {
	tokenKey, tokenErr := k.keys().LoadTokenKey()
	frontProxy, frontProxyErr := os.ReadFile(k.keys().FrontProxyCertificate())
	pair, pairErr := pki.LoadPair(k.keys().ClusterPair())
	admin, adminErr := k.keys().AdminEntry(k.cluster(), time.Now())
	if err := errors.Join(tokenErr, frontProxyErr, pairErr, adminErr); err != nil {
		return nil, err
	}
	admin.Server = config.OwnURL(nodefs.APIPort)
	adminFile, adminErr := kubeconfig.Encode(admin)
	tokenPublic, publicErr := pki.EncodePublicKey(tokenKey.Public())
	tokenPrivate, tokenErr := keyutil.MarshalPrivateKeyToPEM(tokenKey)
	authorityKey, pairErr := keyutil.MarshalPrivateKeyToPEM(pair.PrivateKey)
	return []etcFile{
		{name: "kubernetes/pki/front-proxy-ca.crt", content: string(frontProxy)},
		{name: "kubernetes/pki/sa.pub", content: tokenPublic},
		{name: "kubernetes/pki/sa.key", content: string(tokenPrivate), private: true},
		{name: "kubernetes/pki/ca.key", content: string(authorityKey), private: true},
		{name: "kubernetes/admin.conf", content: string(adminFile), private: true},
	}, errors.Join(adminErr, publicErr, tokenErr, pairErr)
}
