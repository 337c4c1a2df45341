# Opens the control plane's and kube-proxy's metrics to pods. The scheduler and the
# controller manager ask for a token. etcd's and kube-proxy's metrics are open to every pod.
apiVersion: raftup.dev/v1
kind: Cluster
kubernetes:
  schedulerArgs: [--bind-address=0.0.0.0]
  controllerManagerArgs: [--bind-address=0.0.0.0]
  etcdArgs: ["--listen-metrics-urls=http://0.0.0.0:2381"]
  proxyArgs: ["--metrics-bind-address=0.0.0.0:10249"]
