// Package etcd links etcd.
package etcd

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"

	"raftup.dev/raftup/internal/linux/doze"
)

// Main runs the program, and returns its exit code.
func Main() int {
	doze.WhenIdle()
	etcdmain.Main(os.Args)
	return 0
}
