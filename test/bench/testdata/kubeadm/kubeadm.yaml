# What kind gives kubeadm, but for the lines with a comment. It is a Go template,
# since upstream's types in this module are of a newer version than the peer.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {{.Kubernetes}}
controlPlaneEndpoint: {{.ControlPlane}}:6443
networking:
  podSubnet: {{.Network.Pods}}
  serviceSubnet: {{.Network.Services}}
etcd:
  local:
    imageTag: {{.Etcd}} # kubeadm picks etcd's flags by this
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens:
  - token: abcdef.0123456789abcdef
localAPIEndpoint:
  advertiseAddress: {{.Address}}
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
    - {name: node-ip, value: {{.Address}}}
skipPhases: [preflight]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
    - {name: node-ip, value: {{.Address}}}
discovery:
  bootstrapToken:
    apiServerEndpoint: {{.ControlPlane}}:6443
    token: abcdef.0123456789abcdef
    unsafeSkipCAVerification: true
skipPhases: [preflight]
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs # a sandbox has no systemd
makeIPTablesUtilChains: false # nor need it have iptables
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard:
  nodefs.available: 0%
  nodefs.inodesFree: 0%
  imagefs.available: 0%
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables # as in raftup; kind offers it, and defaults to iptables
conntrack:
  maxPerCore: 0
  tcpBeLiberal: true
