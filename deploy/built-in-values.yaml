# The chart's values for the operator of raftup's own clusters.
# `make generate` renders them into internal/daemon/addon/operator.yaml.
nodeExecutable: true
image:
  repository: raftup.local/pause
  tag: "1"
priorityClassName: system-cluster-critical
# Here, stopping a worker cannot take the webhook away from the API server.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists}
tolerations:
  - operator: Exists
    effect: NoSchedule
