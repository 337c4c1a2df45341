// Package upstream links the unpatched upstream programs into the executable.
// Only cmd/raftup imports it, so that every other package compiles in seconds.
package upstream

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

// Program returns the main function of the upstream program with that name.
// It reads os.Args, owns the process and returns its exit code.
func Program(name string) (main func() int, found bool) {
	main, found = map[string]func() int{
		"containerd":              runContainerd,
		"coredns":                 runCoreDNS,
		"etcd":                    runEtcd,
		"kube-apiserver":          runAPIServer,
		"kube-controller-manager": runControllerManager,
		"kube-proxy":              runProxy,
		"kube-scheduler":          runScheduler,
		"kubectl":                 runKubectl,
		"kubelet":                 runKubelet,
		"metrics-server":          runMetricsServer,
	}[name]
	return main, found
}

func runEtcd() int {
	etcdmain.Main(os.Args)
	return 0
}
