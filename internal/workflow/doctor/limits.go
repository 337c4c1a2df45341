package doctor

import (
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/machine"
)

// What a node takes with a few pods, and a control plane beyond that.
const (
	inotifyPerNode    = 12
	inotifyPerCluster = 16
	neighboursPerNode = 16
	memoryPerNode     = 120 * mebibyte
	memoryPerCluster  = 600 * mebibyte
)

func checkInotify(needs Needs) checkup.Finding {
	return checkLimit("fs.inotify.max_user_instances", inotifyInUse(), inotifyPerCluster+needs.Nodes*inotifyPerNode)
}

// The neighbour table is one for all network namespaces.
func checkNeighbours(needs Needs) checkup.Finding {
	return checkLimit("net.ipv4.neigh.default.gc_thresh3", neighboursInUse(), needs.Nodes*neighboursPerNode)
}

func checkLimit(setting string, used, needed int) checkup.Finding {
	limit, err := machine.ReadNumber(settingFile(setting))
	if err != nil {
		// Only the machine's first network namespace shows the neighbour limit.
		return ok("about %d are needed; %s cannot be read from here", needed, setting)
	}
	return judgeLimit(setting, limit, used, needed)
}

func judgeLimit(setting string, limit, used, needed int) checkup.Finding {
	if used+needed <= limit {
		return ok("about %d are needed, and %d of %d are free", needed, limit-used, limit)
	}
	raised := max(512, 2<<bits.Len(uint(used+needed)))
	return mendable(fmt.Errorf("about %d are needed, and only %d of %d are free", needed, max(0, limit-used), limit),
		fmt.Sprintf("sudo sysctl -w %s=%d", setting, raised), keepSetting)
}

const keepSetting = ", and put that setting in /etc/sysctl.d to keep it"

func settingFile(setting string) string { return "/proc/sys/" + strings.ReplaceAll(setting, ".", "/") }

const inotifyVariable = "RAFTUP_INOTIFY_IN_USE"

// NoteUsage counts what an ordinary user's other programs use. From inside the user's namespace, they cannot be looked at.
func NoteUsage() {
	_ = os.Setenv(inotifyVariable, strconv.Itoa(inotifyInUse())) // Both are plain words.
}

// inotifyInUse counts this user's instances, since the limit is for each user.
func inotifyInUse() (count int) {
	if noted, err := strconv.Atoi(os.Getenv(inotifyVariable)); err == nil {
		return noted
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if info, err := os.Stat(process); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			continue
		}
		descriptors, _ := os.ReadDir(process + "/fd")
		for _, descriptor := range descriptors {
			if target, _ := os.Readlink(process + "/fd/" + descriptor.Name()); target == "anon_inode:inotify" {
				count++
			}
		}
	}
	return count
}

// neighboursInUse reads the first column of the first row, which is in hexadecimal.
func neighboursInUse() (count int) {
	statistics, _ := os.ReadFile("/proc/net/stat/arp_cache")
	_, rows, _ := strings.Cut(string(statistics), "\n")
	_, _ = fmt.Sscanf(rows, "%x", &count)
	return count
}

func checkMemory(needs Needs) checkup.Finding {
	info, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(info), "MemAvailable:")
	var kibibytes int64
	if _, err := fmt.Sscanf(rest, "%d", &kibibytes); err != nil {
		return ok("the free memory cannot be read")
	}
	return judgeMemory(kibibytes<<10, needs.Nodes)
}

// judgeMemory refuses only a size that would clearly drive the machine out of memory.
func judgeMemory(available int64, nodes int) checkup.Finding {
	needed := int64(memoryPerCluster + nodes*memoryPerNode)
	finding := ok("about %d MiB are needed, and %d MiB are available", needed/mebibyte, available/mebibyte)
	if available < needed {
		finding.Verdict, finding.Fix = checkup.Warning, "ask for fewer workers, or free some memory"
	}
	if available < needed/2 {
		finding.Verdict = checkup.Failed
	}
	return finding
}
