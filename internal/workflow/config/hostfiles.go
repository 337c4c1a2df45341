package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

// hostPath makes a path absolute, starting at dir, or at the caller's home for
// a leading tilde. An empty path stays empty.
func hostPath(dir, path string) string {
	if path == "" {
		return ""
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home := caller.Current().Home; home != "" {
			return filepath.Join(home, path[1:])
		}
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// FlagPath makes a flag's path absolute. It may start at the working folder or at ~.
func FlagPath(path string) string { return hostPath(".", path) }

// ParseMount reads a mount as a flag gives it, with a host path that may start at the working folder or at ~.
func ParseMount(text string) (spec.Mount, error) {
	mount, err := spec.ParseMount(text)
	mount.HostPath = hostPath(".", mount.HostPath)
	return mount, err
}

func (r *Request) checkMountSources() error {
	for _, settings := range r.allSettings() {
		for _, mount := range settings.Mounts {
			_, err := os.Stat(mount.HostPath)
			// The defaults' mounts come from flags, not from kind's file.
			if errors.Is(err, fs.ErrNotExist) && r.makeMountSources && settings != &r.Cluster.NodeDefaults {
				r.MissingFolders, err = append(r.MissingFolders, mount.HostPath), nil
				r.warn(fmt.Errorf("%q does not exist, and becomes an empty folder", mount.HostPath))
			}
			if err != nil {
				return fmt.Errorf("cannot mount %q: %w; make it first, or correct the path", mount.HostPath, errors.Unwrap(err))
			}
		}
	}
	return nil
}

// MakeMissingFolders makes them the caller's. Under sudo, one that the caller may not make is root's, as Docker's would be.
func (r *Request) MakeMissingFolders() error {
	for _, folder := range r.MissingFolders {
		err := caller.Current().Do(func() error { return disk.MakeFolder(folder, 0o755) })
		if errors.Is(err, fs.ErrPermission) {
			err = disk.MakeFolder(folder, 0o755)
		}
		if err != nil {
			return fmt.Errorf("cannot mount %q: %w; make it first, or correct the path", folder, err)
		}
	}
	return nil
}

func (r *Request) checkCAFiles() error { return CheckCAFiles(r.Cluster.Registries...) }

// CheckCAFiles fails for a registry whose CA file holds no certificate.
func CheckCAFiles(registries ...spec.Registry) error {
	for _, registry := range registries {
		if registry.CAFile == "" {
			continue
		}
		text, err := textfile.Read(registry.CAFile, MaxFileSize)
		if err != nil {
			return fmt.Errorf("the CA of registry %s: %w", registry.Host, err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(text) {
			return fmt.Errorf("the CA of registry %s: %s holds no PEM certificate", registry.Host, registry.CAFile)
		}
	}
	return nil
}
