package kubeconfig

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/spec"
)

// Target chooses the file to write as kubectl does: the flag's; else the first
// in KUBECONFIG that exists, or its last; else the caller's ~/.kube/config.
func Target(flagValue string) (spec.KubeconfigFile, error) {
	user := caller.Current()
	if flagValue != "" {
		return fileOf(user, flagValue), nil
	}
	listed := listedFiles(user)
	for i, file := range listed {
		err := user.Do(func() error {
			_, err := os.Stat(file.Path)
			return err
		})
		if err == nil || i == len(listed)-1 {
			return file, nil
		}
	}
	if user.Home == "" {
		return spec.KubeconfigFile{}, errors.New("cannot find your home folder: name a kubeconfig with --kubeconfig FILE")
	}
	return defaultFile(user), nil
}

// searchPath ends with the default file even when KUBECONFIG is set, which
// it may not have been at create.
func searchPath() []spec.KubeconfigFile {
	user := caller.Current()
	files := listedFiles(user)
	if user.Home != "" && !slices.Contains(files, defaultFile(user)) {
		files = append(files, defaultFile(user))
	}
	return files
}

func listedFiles(user caller.User) []spec.KubeconfigFile {
	var files []spec.KubeconfigFile
	for _, path := range filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) {
		if path != "" {
			files = append(files, fileOf(user, path))
		}
	}
	return files
}

func defaultFile(user caller.User) spec.KubeconfigFile {
	return fileOf(user, filepath.Join(user.Home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName))
}

func fileOf(user caller.User, path string) spec.KubeconfigFile {
	// Shells leave the tilde in --kubeconfig=~/file.
	if rest, found := strings.CutPrefix(path, "~/"); found && user.Home != "" {
		path = filepath.Join(user.Home, rest)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return spec.KubeconfigFile{Path: path, UID: user.UID, GID: user.GID}
}
