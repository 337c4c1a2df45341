package plugin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/loop"
)

const (
	builtInVersion = "0.0.1"
	// maxPlugins bounds the labels that a folder full of programs could put on the node.
	maxPlugins       = 64
	fingerprintRetry = 15 * time.Second
	parallelFormats  = 4
)

// Catalog knows a node's plugins.
type Catalog struct {
	pluginDir, volumesDir string
	builtIn               map[string]Plugin
	limit                 time.Duration

	mutex  sync.Mutex
	probes map[string]*probe
}

// Status says whether a plugin can be used. One of its fields is set.
type Status struct{ Version, Problem string }

// probe is the fingerprint of one state of a file. Its status is empty until it has run.
type probe struct {
	file    os.FileInfo
	started time.Time
	status  Status
}

// NewCatalog returns the built-in plugins and those in pluginDir, which keep their data in folders.
func NewCatalog(pluginDir string, folders Folders) *Catalog {
	catalog := &Catalog{
		pluginDir: pluginDir, volumesDir: folders.Volumes, limit: operationLimit,
		builtIn: map[string]Plugin{
			volume.PluginMkdir: mkdir{folders},
			volume.PluginExt4:  ext4{folders: folders, formatting: make(chan struct{}, parallelFormats)},
		},
	}
	if folders.Shared != "" {
		catalog.builtIn[volume.PluginShared] = mkdir{Folders{Volumes: folders.Shared, Plain: folders.Shared}}
	}
	return catalog
}

// Get returns a plugin by name.
func (c *Catalog) Get(name string) (Plugin, error) {
	if plugin, found := c.builtIn[name]; found {
		return plugin, nil
	}
	if _, found := c.file(name); !found {
		return nil, fmt.Errorf("there is no plugin %q in %s on the node", name, c.pluginDir)
	}
	return c.external(name), nil
}

func (c *Catalog) external(name string) external {
	return external{path: filepath.Join(c.pluginDir, name), volumesDir: c.volumesDir, limit: c.limit}
}

// file accepts only names that can be part of a label, so none leaves the folder.
func (c *Catalog) file(name string) (os.FileInfo, bool) {
	if len(validation.IsQualifiedName(volume.PluginLabelPrefix+name)) > 0 || volume.BuiltIn(name) {
		return nil, false
	}
	info, err := os.Stat(filepath.Join(c.pluginDir, name))
	return info, err == nil && info.Mode().IsRegular()
}

// Scan returns what is known of each plugin. It fingerprints new and changed
// files in the background, so a plugin that hangs delays no other.
func (c *Catalog) Scan(ctx context.Context) map[string]Status {
	statuses := map[string]Status{}
	for name := range c.builtIn {
		statuses[name] = Status{Version: builtInVersion}
	}
	if !loop.Available() {
		statuses[volume.PluginExt4] = Status{Problem: "a hard size needs a loop device, which only root can have: use the mkdir plugin, or a machine"}
	} else if _, err := findTool("mkfs.ext4"); err != nil {
		statuses[volume.PluginExt4] = Status{Problem: err.Error()}
	}
	entries, _ := os.ReadDir(c.pluginDir) // A folder that cannot be read offers no plugins.

	c.mutex.Lock()
	defer c.mutex.Unlock()
	probes := map[string]*probe{}
	for _, entry := range entries {
		name := entry.Name()
		file, found := c.file(name)
		if !found || len(probes) == maxPlugins {
			continue
		}
		probes[name] = c.probes[name]
		if probes[name].outdated(file) {
			probes[name] = c.startProbe(ctx, name, file)
		}
		if status := probes[name].status; status != (Status{}) {
			statuses[name] = status
		}
	}
	c.probes = probes
	return statuses
}

func (p *probe) outdated(file os.FileInfo) bool {
	return p == nil || !os.SameFile(p.file, file) || !p.file.ModTime().Equal(file.ModTime()) ||
		p.file.Size() != file.Size() || p.file.Mode() != file.Mode() ||
		p.status.Problem != "" && time.Since(p.started) > fingerprintRetry
}

func (c *Catalog) startProbe(ctx context.Context, name string, file os.FileInfo) *probe {
	started := &probe{file: file, started: time.Now()}
	if previous := c.probes[name]; previous != nil {
		started.status = previous.status
	}
	if file.Mode()&0o111 == 0 {
		started.status = Status{Problem: "the file is not executable: run chmod +x on it"}
		return started
	}
	go func() {
		version, err := c.external(name).fingerprint(ctx)
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if started.status = (Status{Version: version}); err != nil {
			started.status.Problem = err.Error()
		}
	}()
	return started
}
