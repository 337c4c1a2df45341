package component

import (
	"fmt"
	"slices"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
)

const (
	etcdURL     = "unix://" + nodefs.EtcdSocket
	etcdPeerURL = "unix://" + nodefs.EtcdPeerSocket
)

// Etcd is the cluster's database.
func (n Node) Etcd() (Program, error) {
	if n.Replicated {
		return n.replicatedEtcd(), nil
	}
	return Program{Name: nodefs.Etcd, Args: override([]string{
		"--name=" + n.Name,
		"--data-dir=" + nodefs.EtcdDir,
		"--listen-client-urls=" + etcdURL,
		"--advertise-client-urls=" + etcdURL,
		"--listen-peer-urls=" + etcdPeerURL,
		"--initial-advertise-peer-urls=" + etcdPeerURL,
		"--initial-cluster=" + n.Name + "=" + etcdPeerURL,
		// A lone member waits out part of an election before it serves, which ends before the API server needs it.
		"--election-timeout=500",
		"--enable-grpc-gateway=false",
		// Each of some 70 watches wakes both ends for this. It only has to come sooner than a compaction.
		"--watch-progress-notify-interval=1m",
	}, n.Kubernetes.EtcdArgs)}, nil
}

// replicatedEtcd leaves out the other members, which the agent adds for a first run. Without data it fails, and founds nothing.
func (n Node) replicatedEtcd() Program {
	peer, server, client := etcddir.PeerURL(n.Address), Credentials.Pair(identity.ForEtcdServer), Credentials.Pair(identity.ForEtcdClient)
	return Program{Name: nodefs.Etcd, Args: override([]string{
		"--name=" + n.Name,
		"--data-dir=" + nodefs.EtcdDir,
		"--listen-client-urls=" + etcdURL,
		"--advertise-client-urls=" + etcdURL,
		"--listen-peer-urls=" + peer,
		"--initial-advertise-peer-urls=" + peer,
		"--initial-cluster=" + n.Name + "=" + peer,
		"--initial-cluster-state=existing",
		"--peer-client-cert-auth=true",
		"--peer-trusted-ca-file=" + Authority.EtcdCertificate(),
		"--peer-cert-file=" + server,
		"--peer-key-file=" + server,
		"--peer-client-cert-file=" + client,
		"--peer-client-key-file=" + client,
		"--tls-min-version=TLS1.3",
		"--enable-grpc-gateway=false",
		"--watch-progress-notify-interval=5s",
	}, n.Kubernetes.EtcdArgs)}
}

// StartsQuickly holds for the sandboxes of a cluster with one built-in API server. Any other starts as upstream's does.
func (n Node) StartsQuickly() bool {
	return n.Kind == nodeconfig.Sandbox && !n.Replicated && n.Software.Build == ""
}

// APIServer is kube-apiserver.
func (n Node) APIServer() (Program, error) {
	users, err := n.Kubernetes.Authorization()
	if err != nil {
		return Program{}, err
	}
	webhook, err := n.revocationWebhook()
	serving := Credentials.Pair(identity.ForAPIServer)
	kubeletClient := Credentials.Pair(identity.ForKubeletClient)
	frontProxy := Credentials.Pair(identity.ForFrontProxy)
	args := slices.Concat([]string{
		"--advertise-address=" + n.Address.String(),
		fmt.Sprint("--secure-port=", nodefs.APIPort),
		"--tls-cert-file=" + serving,
		"--tls-private-key-file=" + serving,
		"--etcd-servers=" + etcdURL,
		"--service-cluster-ip-range=" + n.Network.Services.String(),
		"--allow-privileged=true",
		// With this it calls a Service's endpoints itself, and so cannot follow an ExternalName.
		fmt.Sprint("--enable-aggregator-routing=", n.NoProxy),

		"--client-ca-file=" + Authority.ClusterCertificate(),
		"--authorization-config=" + AuthorizationFile(Authority),
		"--enable-admission-plugins=NodeRestriction",
		"--service-account-issuer=https://kubernetes.default.svc." + n.Network.Domain,
		"--service-account-key-file=" + Authority.TokenKey(),
		"--service-account-signing-key-file=" + Authority.TokenKey(),

		"--kubelet-certificate-authority=" + Authority.ClusterCertificate(),
		"--kubelet-client-certificate=" + kubeletClient,
		"--kubelet-client-key=" + kubeletClient,
		"--kubelet-preferred-address-types=InternalIP",

		"--proxy-client-cert-file=" + frontProxy,
		"--proxy-client-key-file=" + frontProxy,
		"--requestheader-client-ca-file=" + Authority.FrontProxyCertificate(),
		"--requestheader-allowed-names=" + identity.FrontProxy,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
	}, n.featureGates(), switches("--runtime-config", n.Kubernetes.RuntimeConfig))
	if n.Kind == nodeconfig.Machine {
		// The agent has that port on the LAN.
		args = append(args, "--bind-address="+n.Address.String())
	}
	if n.StartsQuickly() {
		args = append(args, "--"+nodefs.QuickStartFlag)
	}
	return Program{Name: nodefs.APIServer, Args: override(args, users.OtherArgs), Files: []File{webhook}}, err
}

// ControllerManager is kube-controller-manager.
func (n Node) ControllerManager() (Program, error) {
	return n.controlLoop(nodefs.ControllerManager, identity.ForControllerManager, []string{
		"--use-service-account-credentials=true",
		"--service-account-private-key-file=" + Authority.TokenKey(),
		"--root-ca-file=" + Authority.ClusterCertificate(),
		"--cluster-signing-cert-file=" + Authority.ClusterCertificate(),
		"--cluster-signing-key-file=" + Authority.ClusterPair(),
		"--cluster-cidr=" + n.Network.Pods.String(),
		"--service-cluster-ip-range=" + n.Network.Services.String(),
	}, n.Kubernetes.ControllerManagerArgs)
}

// Scheduler is kube-scheduler.
func (n Node) Scheduler() (Program, error) {
	return n.controlLoop(nodefs.Scheduler, identity.ForScheduler, nil, n.Kubernetes.SchedulerArgs)
}

// controlLoop adds what the controller manager and the scheduler have in common.
func (n Node) controlLoop(name string, purpose identity.Purpose, own, users []string) (Program, error) {
	kubeconfig, err := n.kubeconfig(purpose)
	args := slices.Concat([]string{
		"--kubeconfig=" + kubeconfig.Path,
		"--authentication-kubeconfig=" + kubeconfig.Path,
		"--authorization-kubeconfig=" + kubeconfig.Path,
		// The lookup fails if it comes before the API server has published its authorities.
		"--authentication-skip-lookup=true",
		"--client-ca-file=" + Authority.ClusterCertificate(),
		"--bind-address=127.0.0.1",
		// Without a certificate it would spend its first moments on making an RSA key.
		"--tls-cert-file=" + Credentials.Pair(identity.ForServing),
		"--tls-private-key-file=" + Credentials.Pair(identity.ForServing),
		// An only instance would wait for its own old lease at every restart.
		fmt.Sprint("--leader-elect=", n.Replicated),
		fmt.Sprint("--kube-api-qps=", clientQPS),
		fmt.Sprint("--kube-api-burst=", clientBurst),
	}, n.featureGates(), own)
	return Program{Name: name, Args: override(args, users), Files: []File{kubeconfig}}, err
}
