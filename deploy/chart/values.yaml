# The name of the Deployment, Service and RBAC objects. When empty, it is made
# from the release's name.
fullnameOverride: ""

# `raftup operator image` writes this image.
image:
  repository: localhost/raftup-operator
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Mounts raftup from the node instead of taking it from the image. Only raftup's
# own nodes have it.
nodeExecutable: false

replicas: 1

# When false, you install the CRD and keep its caBundle current.
crdMaintenance: true

# How long a webhook certificate lasts. It rotates after a third of that.
certificateLifetime: 8760h

resources:
  requests:
    cpu: 10m
    memory: 64Mi
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
affinity: {}
tolerations: []

monitor:
  enabled: false
  cluster: kubernetes
  interval: 60s
  # More flags for `raftup monitor`.
  args: []
  metricsPort: 9464
  # An existing PersistentVolumeClaim for the history. When empty, it lasts as long as the pod.
  historyClaim: ""
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
