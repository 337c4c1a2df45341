package history

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Variable names the history when no flag does.
const Variable = "RAFTUP_HISTORY"

const extension = ".db"

// InCluster returns where a cluster that runs its own monitor keeps the history.
func InCluster(readableDir string) string {
	return filepath.Join(readableDir, "history"+extension)
}

// OfUser returns where the caller's monitor keeps a cluster's history by default.
func OfUser(cluster string) (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no default place for a history: give --history a file: %w", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(base, "raftup", "history", url.PathEscape(cluster)+extension), nil
}

// UserClusters lists the clusters of which the caller has a history in the default place.
func UserClusters() []string {
	example, err := OfUser("example")
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Dir(example)) // No folder is no history.
	var clusters []string
	for _, entry := range entries {
		escaped, isHistory := strings.CutSuffix(entry.Name(), extension)
		if cluster, err := url.PathUnescape(escaped); isHistory && err == nil {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}
