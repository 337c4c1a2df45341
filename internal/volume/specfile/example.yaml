# Make this volume with: raftup volume create -f FILE
apiVersion: raftup.dev/v1
kind: HostVolume
metadata:
  name: database
spec:
  # mkdir makes a folder, and ext4 a filesystem whose size is enforced.
  plugin: ext4
  capacity:
    min: 1Gi
    max: 20G
  # The other modes are single-node-reader-only, single-node-multi-writer and
  # single-node-single-writer. The other volume mode is Block.
  accessModes: [single-node-writer]
  volumeMode: Filesystem
  # The owner and mode of the volume's top folder.
  parameters:
    mode: "0750"
    uid: "1000"
    gid: "1000"
  # Limit placement with nodeName, pool, nodeSelector or constraints.
  constraints:
    - attribute: ${attr.kernel.name}
      value: linux
