package nodefs

import (
	"path/filepath"
	"slices"

	"raftup.dev/raftup/internal/linux/sandbox"
)

// Environment is the whole environment of a process in a node. Nothing of the user's gets in.
func Environment() []string {
	path := BinDir + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// On NixOS and the like, the tools are in none of those.
	for _, tool := range []string{"nft", "mount"} {
		if found, err := sandbox.FindTool(tool); err == nil && !slices.Contains(filepath.SplitList(path), filepath.Dir(found)) {
			path += ":" + filepath.Dir(found)
		}
	}
	return []string{"PATH=" + path, "HOME=/root", "container=raftup"}
}
