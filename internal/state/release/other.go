package release

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// Other is the stored executable of another release than this process's.
type Other string

// FindOther returns the executable in a release's folder, unless it is missing or this very one.
func FindOther(dir string) (other Other, found bool) {
	if own, err := ID(); err != nil || own == filepath.Base(dir) {
		return "", false
	}
	path := filepath.Join(dir, Executable)
	stored, storedErr := os.Stat(path)
	running, runningErr := os.Stat(self)
	return Other(path), storedErr == nil && runningErr == nil && !os.SameFile(stored, running)
}

// Ask runs the executable with a question that every release answers at once.
func (o Other) Ask(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	answer, err := exec.CommandContext(ctx, string(o), args...).Output()
	if err != nil {
		return nil, fmt.Errorf("the cluster's own raftup does not run (%w): move %s away, and this one takes its place", err, filepath.Dir(string(o)))
	}
	return answer, nil
}

// Version says which release it is.
func (o Other) Version(ctx context.Context) (string, error) {
	answer, err := o.Ask(ctx, "version", "-o", "json")
	if err != nil {
		return "", err
	}
	var versions Versions
	err = json.Unmarshal(answer, &versions)
	return versions.Raftup, err
}
