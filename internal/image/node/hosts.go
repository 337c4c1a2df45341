// Package node keeps a node's containerd supplied from the keeper's registry endpoint.
package node

import (
	"path/filepath"
	"runtime"

	"github.com/pelletier/go-toml/v2"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/disk"
)

// Config says how to reach a node's containerd and its cluster's registry endpoint.
type Config struct {
	ContainerdSocket string
	// ContentDir holds containerd's blobs.
	ContentDir string
	// ScrapDir is for layers that are being unpacked again. It is on the filesystem of containerd's layers.
	ScrapDir string
	// OffersDir is where the keeper puts copies of another sandbox's layers.
	OffersDir string
	// MountsDir is where layers are mounted while they are unpacked.
	MountsDir string
	// CheckedFile is gone after each boot.
	CheckedFile string
	// HostsDir is containerd's registry config_path.
	HostsDir    string
	RegistryURL string
	CAFile      string
	// ClientPEMFile holds the agent's key and certificate. It is read anew for every pull.
	ClientPEMFile string
	NodeName      string
}

// WriteHosts makes containerd pull everything from the registry endpoint.
func WriteHosts(config Config) error {
	// As the server, not a mirror: a fallback to the real registry would hide
	// the endpoint's errors and bypass the cluster's registry settings.
	hosts, err := toml.Marshal(struct {
		Server       string            `toml:"server"`
		Capabilities []string          `toml:"capabilities"`
		CA           string            `toml:"ca"`
		Client       string            `toml:"client"`
		Header       map[string]string `toml:"header"`
	}{config.RegistryURL, []string{"pull", "resolve"}, config.CAFile, config.ClientPEMFile, map[string]string{image.ArchitectureHeader: runtime.GOARCH}})
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(config.HostsDir, "_default", "hosts.toml"), hosts, 0o644)
}
