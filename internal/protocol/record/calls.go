package record

import "raftup.dev/raftup/internal/base/rpc"

// Publish has a control plane's agent put the keeper's record into etcd, from which the machines among them copy it.
var Publish = rpc.Method[Record, rpc.Nothing]{Path: "/v1/record"}
