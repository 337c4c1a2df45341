package cgroup

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Members yields each process in the cgroup or below, with its cgroup's path
// from there. What comes or goes meanwhile may be missed.
func (g Group) Members() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		_ = fs.WalkDir(os.DirFS(g.Dirs[0]), ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return nil
			}
			listed, _ := os.ReadFile(filepath.Join(g.Dirs[0], path, "cgroup.procs"))
			for member := range strings.FieldsSeq(string(listed)) {
				if pid, err := strconv.Atoi(member); err == nil && !yield(pid, path) {
					return fs.SkipAll
				}
			}
			return nil
		})
	}
}
