package release

import (
	"runtime"
	"runtime/debug"
)

// version is set by the linker.
var version = "devel"

// Versions says what is in the executable.
type Versions struct {
	Raftup     string `json:"raftup"`
	Kubernetes string `json:"kubernetes"`
	Etcd       string `json:"etcd"`
	Containerd string `json:"containerd"`
	CoreDNS    string `json:"coreDNS"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

// Version describes the running executable.
func Version() Versions {
	modules := map[string]string{}
	if info, found := debug.ReadBuildInfo(); found {
		for _, module := range info.Deps {
			modules[module.Path] = module.Version
		}
	}
	return Versions{
		Raftup:     version,
		Kubernetes: modules["k8s.io/kubernetes"],
		Etcd:       modules["go.etcd.io/etcd/server/v3"],
		Containerd: modules["github.com/containerd/containerd/v2"],
		CoreDNS:    modules["github.com/coredns/coredns"],
		Go:         runtime.Version(),
		Platform:   runtime.GOOS + "/" + runtime.GOARCH,
	}
}
