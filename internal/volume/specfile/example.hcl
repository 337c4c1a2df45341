# Make this volume with: raftup volume create -f FILE
type = "host"
name = "database"

# mkdir makes a folder, and ext4 a filesystem whose size is enforced.
plugin_id    = "ext4"
capacity_min = "1GiB"
capacity_max = "20G"

# The other modes are single-node-reader-only, single-node-multi-writer and
# single-node-single-writer. The other attachment is block-device.
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

# The owner and mode of the volume's top folder.
parameters {
  mode = "0750"
  uid  = "1000"
  gid  = "1000"
}

# Limit placement with node_id, node_pool or constraints. ${meta.KEY} is a node's label.
constraint {
  attribute = "${attr.kernel.name}"
  value     = "linux"
}
