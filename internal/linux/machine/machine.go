// Package machine finds out what the kernel under this process offers.
package machine

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/moby/sys/userns"
	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"
)

// Facts are what a node's configuration depends on.
type Facts struct {
	// MilliCPUs and Memory are the whole machine's, as the kubelet counts them.
	MilliCPUs int64
	Memory    int64
	// CanLowerOOMScore is false for root in many containers.
	CanLowerOOMScore bool
	OOMScore         int
	// InUserNamespace is true in an ordinary user's cluster, and for root in some containers.
	InUserNamespace bool
}

// Inspect gathers the facts.
func Inspect() (Facts, error) {
	online, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		return Facts{}, err
	}
	cpus, err := cpuset.Parse(strings.TrimSpace(string(online)))
	if err != nil {
		return Facts{}, fmt.Errorf("count the CPUs: %w", err)
	}
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return Facts{}, fmt.Errorf("measure the memory: %w", err)
	}
	score, err := ReadNumber("/proc/self/oom_score_adj")
	return Facts{
		MilliCPUs:        int64(cpus.Size()) * 1000,
		Memory:           int64(info.Totalram) * int64(info.Unit),
		CanLowerOOMScore: Capable(unix.CAP_SYS_RESOURCE) && !InUserNamespace(),
		InUserNamespace:  InUserNamespace(),
		OOMScore:         score,
	}, err
}

// InUserNamespace reports whether this process's capabilities hold only for its own namespaces.
func InUserNamespace() bool { return userns.RunningInUserNS() }

// Capable reports whether this process has a capability.
func Capable(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}

// ReadNumber reads a kernel setting that is one integer.
func ReadNumber(path string) (int, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(data)))
}
