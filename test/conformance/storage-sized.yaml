# What the class sized (the ext4 plugin) declares to the External Storage suite.
StorageClass:
  FromExistingClassName: sized
DriverInfo:
  Name: volumes.raftup.dev
  SupportedSizeRange: {Min: 256Mi}
  SupportedMountOption: {noatime: {}}
  TopologyKeys: [topology.raftup.dev/node]
  Capabilities:
    persistence: true
    block: true
    exec: true
    fsGroup: true
    multipods: true
    singleNodeVolume: true
    readWriteOncePod: true
    multiplePVsSameID: true
    topology: true
    capacity: true
    controllerExpansion: true
    # Growing a mounted filesystem needs CAP_SYS_RESOURCE, which root lacks in many containers.
    onlineExpansion: false
