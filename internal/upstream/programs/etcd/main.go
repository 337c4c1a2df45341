// Package etcd links etcd.
package etcd

import (
	"os"

	"raftup.dev/raftup/internal/linux/doze"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

// Main runs the program, and returns its exit code.
func Main() int {
	doze.WhenIdle()
	etcdmain.Main(os.Args)
	return 0
}
