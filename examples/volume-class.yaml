# Volumes of a fixed size on the nodes of one pool, which outlive their claims.
# Put a node in the pool with: raftup kubectl label node worker-1 raftup.dev/pool=databases
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: databases
provisioner: volumes.raftup.dev
parameters:
  plugin: ext4
  pool: databases
  uid: "999"
  mode: "0700"
mountOptions: [noatime]
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
