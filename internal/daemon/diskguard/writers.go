package diskguard

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/types"
)

// writer is a pod's processes, and the bytes that they and their ended children have written to disks.
type writer struct {
	pids    []int
	written int64
}

// writers passes over the processes that end meanwhile.
func writers() map[types.UID]writer {
	podCgroup := regexp.MustCompile(`/kubepods/(?:\w+/)?pod([0-9a-f-]{36})/`)
	pods := map[types.UID]writer{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		cgroups, _ := os.ReadFile("/proc/" + entry.Name() + "/cgroup")
		match := podCgroup.FindSubmatch(cgroups)
		if match == nil {
			continue
		}
		counters, _ := os.ReadFile("/proc/" + entry.Name() + "/io")
		_, rest, _ := strings.Cut(string(counters), "\nwrite_bytes:")
		var written int64
		_, _ = fmt.Sscan(rest, &written)
		pod := pods[types.UID(match[1])]
		pods[types.UID(match[1])] = writer{append(pod.pids, pid), pod.written + written}
	}
	return pods
}

func (w writer) signal(signal syscall.Signal) {
	for _, pid := range w.pids {
		_ = syscall.Kill(pid, signal) // It may have ended.
	}
}
