package release

import (
	"fmt"
	"runtime"
	"runtime/debug"

	utilversion "k8s.io/apimachinery/pkg/util/version"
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

// CheckRuns refuses the data of a newer minor version of Kubernetes, of which
// this one would drop every field that it does not know. It also refuses data
// that is more than one minor version behind, since upstream upgrades only one at a time.
func CheckRuns(kubernetes string) error { return checkRuns(Version().Kubernetes, kubernetes) }

func checkRuns(own, stored string) error {
	have, err := utilversion.ParseMajorMinor(own)
	if err != nil {
		return fmt.Errorf("read this raftup's version of Kubernetes: %w", err)
	}
	need, err := utilversion.ParseMajorMinor(stored)
	if err != nil {
		return fmt.Errorf("read the cluster's version of Kubernetes: %w", err)
	}
	if have.LessThan(need) {
		return fmt.Errorf("the cluster's data is from Kubernetes %s, and this raftup has %s: use a newer raftup", stored, own)
	}
	if next := need.AddMinor(1); next.LessThan(have) {
		return fmt.Errorf("the cluster's data is from Kubernetes %s, and this raftup has %s, but Kubernetes can only be upgraded by one minor version at a time: "+
			"first use a raftup with Kubernetes v%d.%d", stored, own, next.Major(), next.Minor())
	}
	return nil
}
