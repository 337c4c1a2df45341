# What the class standard (the mkdir plugin) declares to the External Storage suite.
StorageClass:
  FromExistingClassName: standard
DriverInfo:
  Name: volumes.raftup.dev
  SupportedSizeRange: {Min: 256Mi}
  SupportedMountOption: {noatime: {}}
  TopologyKeys: [topology.raftup.dev/node]
  Capabilities:
    persistence: true
    exec: true
    fsGroup: true
    multipods: true
    singleNodeVolume: true
    readWriteOncePod: true
    multiplePVsSameID: true
    topology: true
    capacity: true
    controllerExpansion: true
