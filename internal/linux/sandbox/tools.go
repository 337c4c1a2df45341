package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// FindTool returns the real path of a host program that nodes can run.
func FindTool(name string) (string, error) {
	for _, dir := range append([]string{"/usr/sbin", "/usr/bin", "/sbin", "/bin"}, filepath.SplitList(os.Getenv("PATH"))...) {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		within := func(dir string) bool { return strings.HasPrefix(path, dir+"/") }
		if err == nil && slices.ContainsFunc(programDirs, within) && !within("/usr/local") {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed where nodes can see it, such as /usr/sbin", name)
}
