// Package devices reads the CDI files in which vendors' tools describe a machine's devices.
package devices

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/pkg/cdi"
	"tags.cncf.io/container-device-interface/specs-go"
)

// Dirs are where containerd looks for them too.
var Dirs = cdi.DefaultSpecDirs

// Device is one that can be given to a single pod.
type Device struct{ Kind, Name string }

// String is the name under which CDI knows it, such as nvidia.com/gpu=0.
func (d Device) String() string { return d.Kind + "=" + d.Name }

// Catalog is the files as they were when they were read.
type Catalog struct{ cache *cdi.Cache }

// Read returns what is right in the files, and what is wrong with them.
func Read(dirs []string) (Catalog, error) {
	if !slices.ContainsFunc(dirs, func(dir string) bool { entries, _ := os.ReadDir(dir); return len(entries) > 0 }) {
		return Catalog{}, nil
	}
	cache, err := cdi.NewCache(cdi.WithSpecDirs(dirs...), cdi.WithAutoRefresh(false))
	if err != nil {
		return Catalog{}, err
	}
	problems := cache.GetErrors()
	for _, path := range slices.Sorted(maps.Keys(problems)) {
		err = errors.Join(err, errors.Join(problems[path]...))
	}
	return Catalog{cache}, err
}

func (c Catalog) names() []string {
	if c.cache == nil {
		return nil
	}
	return c.cache.ListDevices()
}

// Devices lists each device once. NVIDIA's files, for one, name each GPU by its number, by its UUID, and as part of "all".
func (c Catalog) Devices() (devices []Device) {
	seen := map[string]bool{}
	for _, qualified := range c.names() {
		device := c.cache.GetDevice(qualified)
		edits, _ := json.Marshal(device.ContainerEdits) // They have come from JSON.
		if kind := device.GetSpec().Kind; device.Name != "all" && !seen[kind+string(edits)] {
			seen[kind+string(edits)], devices = true, append(devices, Device{kind, device.Name})
		}
	}
	return devices
}

// Expand checks the name of a device, and turns KIND=all into the devices of that kind.
func (c Catalog) Expand(name string) (names []string, err error) {
	if kind, all := strings.CutSuffix(name, "=all"); all {
		for _, device := range c.Devices() {
			if device.Kind == kind {
				names = append(names, device.String())
			}
		}
	} else if slices.Contains(c.names(), name) {
		names = []string{name}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no CDI file in %s describes the device %q: they have %s", strings.Join(Dirs, " or "), name, cmp.Or(strings.Join(c.names(), ", "), "none"))
	}
	return names, nil
}

// Passage is what another root needs in order to offer some devices.
type Passage struct {
	// Files are CDI files that describe those devices alone.
	Files [][]byte
	// Paths are the device nodes, files and programs that they name.
	Paths []string
}

// Pass goes on without the devices that are missing, and names them in its error.
func (c Catalog) Pass(names []string) (passage Passage, err error) {
	var order []*cdi.Spec
	kept := map[*cdi.Spec][]specs.Device{}
	for _, name := range names {
		if !slices.Contains(c.names(), name) {
			err = errors.Join(err, fmt.Errorf("no CDI file describes %s any more", name))
			continue
		}
		device := c.cache.GetDevice(name)
		if kept[device.GetSpec()] == nil {
			order = append(order, device.GetSpec())
			passage.addPaths(device.GetSpec().ContainerEdits)
		}
		kept[device.GetSpec()] = append(kept[device.GetSpec()], *device.Device)
		passage.addPaths(device.ContainerEdits)
	}
	for _, whole := range order {
		part := *whole.Spec
		part.Devices = kept[whole]
		file, encodeErr := json.Marshal(part)
		passage.Files, err = append(passage.Files, file), errors.Join(err, encodeErr)
	}
	slices.Sort(passage.Paths)
	passage.Paths = slices.Compact(passage.Paths)
	return passage, err
}

func (p *Passage) addPaths(edits specs.ContainerEdits) {
	for _, node := range edits.DeviceNodes {
		p.Paths = append(p.Paths, cmp.Or(node.HostPath, node.Path))
	}
	for _, mount := range edits.Mounts {
		p.Paths = append(p.Paths, mount.HostPath)
	}
	for _, hook := range edits.Hooks {
		p.Paths = append(p.Paths, hook.Path)
	}
}
