# yaml-language-server: $schema=../docs/cluster.schema.json
#
#   raftup create --config examples/cluster.yaml
apiVersion: raftup.dev/v1
kind: Cluster
name: shop
workers: 2

nodeDefaults:
  cpus: 1
  memory: 1Gi
  mounts:
    - .:/examples:ro # this file's folder

nodes:
  worker-1:
    labels:
      tier: web
    ports:
      - 8443:443 # to a pod's hostPort on this node
  worker-2:
    memory: 2Gi
    labels:
      tier: database
    taints:
      - tier=database:NoSchedule

ports:
  - 8080:30080 # to a NodePort Service
hostPorts:
  - 5432 # pods reach it as host.raftup.internal:5432

kubernetes:
  apiServerArgs:
    - --event-ttl=24h
