# A file written for kind, which raftup takes as it is.
#
#   raftup create --config examples/cluster-kind.yaml
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: ingress
nodes:
  - role: control-plane
    kubeadmConfigPatches:
      - |
        kind: InitConfiguration
        nodeRegistration:
          kubeletExtraArgs:
            node-labels: "ingress-ready=true"
    extraPortMappings:
      - containerPort: 80
        hostPort: 8080
        listenAddress: 127.0.0.1
  - role: worker
  - role: worker
