// Package etcd links etcd.
package etcd

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

// Main runs the program, and returns its exit code.
func Main() int {
	etcdmain.Main(os.Args)
	return 0
}
