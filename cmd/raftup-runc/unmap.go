package main

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/moby/sys/userns"
	"golang.org/x/sys/unix"
)

// unmapMount lets a pod with hostUsers: false do without mapped ids on a mount, where only the host's root
// could map them, and reports whether it has. What would outlast the pod with its passing ids is left for runc to refuse.
func unmapMount(mount object) bool {
	var source string
	var options []string
	var filesystem unix.Statfs_t
	if mount["uidMappings"] == nil || !userns.RunningInUserNS() ||
		json.Unmarshal(mount["source"], &source) != nil || json.Unmarshal(mount["options"], &options) != nil ||
		unix.Statfs(source, &filesystem) != nil || filesystem.Type == unix.TMPFS_MAGIC {
		return false
	}
	endsWithPod := regexp.MustCompile(`/pods/[^/]+/(etc-hosts$|containers/|volumes/kubernetes\.io~empty-dir/)|/io\.containerd\.grpc\.v1\.cri/`)
	if !slices.Contains(options, "ro") && !endsWithPod.MatchString(source) {
		return false
	}
	delete(mount, "uidMappings")
	delete(mount, "gidMappings")
	return true
}
