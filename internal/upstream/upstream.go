// Package upstream links the unpatched upstream programs into the executable.
// Only cmd/raftup imports it, so that every other package compiles in seconds.
//
// Each program has a folder of its own name in programs, and must import there all that it
// needs: package leanstart initialises nothing else for it.
package upstream

import (
	"raftup.dev/raftup/internal/upstream/programs/containerd"
	"raftup.dev/raftup/internal/upstream/programs/coredns"
	"raftup.dev/raftup/internal/upstream/programs/etcd"
	etcdrestore "raftup.dev/raftup/internal/upstream/programs/etcd-restore"
	apiserver "raftup.dev/raftup/internal/upstream/programs/kube-apiserver"
	controllermanager "raftup.dev/raftup/internal/upstream/programs/kube-controller-manager"
	proxy "raftup.dev/raftup/internal/upstream/programs/kube-proxy"
	scheduler "raftup.dev/raftup/internal/upstream/programs/kube-scheduler"
	"raftup.dev/raftup/internal/upstream/programs/kubectl"
	"raftup.dev/raftup/internal/upstream/programs/kubelet"
	metricsserver "raftup.dev/raftup/internal/upstream/programs/metrics-server"
	snapshotscrub "raftup.dev/raftup/internal/upstream/programs/snapshot-scrub"
)

// Program returns the main function of the upstream program with that name.
// It reads os.Args, owns the process and returns its exit code.
func Program(name string) (main func() int, found bool) {
	main, found = map[string]func() int{
		"containerd":              containerd.Main,
		"coredns":                 coredns.Main,
		"etcd":                    etcd.Main,
		"etcd-restore":            etcdrestore.Main,
		"kube-apiserver":          apiserver.Main,
		"kube-controller-manager": controllermanager.Main,
		"kube-proxy":              proxy.Main,
		"kube-scheduler":          scheduler.Main,
		"kubectl":                 kubectl.Main,
		"kubelet":                 kubelet.Main,
		"metrics-server":          metricsserver.Main,
		"snapshot-scrub":          snapshotscrub.Main,
	}[name]
	return main, found
}
