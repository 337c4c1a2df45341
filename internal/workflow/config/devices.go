package config

import (
	"errors"
	"fmt"

	"raftup.dev/raftup/internal/linux/devices"
	"raftup.dev/raftup/internal/state/spec"
)

// addDevices gives them to the first node that takes pods.
func (r *Request) addDevices(names []string) {
	node := append(r.Cluster.WithRole(spec.Worker), &r.Cluster.Nodes[0])[0]
	node.Devices = append(node.Devices, names...)
}

// expandDevices checks each name against the host's CDI files, and spells out KIND=all.
func (r *Request) expandDevices() error {
	for i := range r.Cluster.Nodes {
		node := &r.Cluster.Nodes[i]
		if len(node.Devices) == 0 {
			continue
		}
		// A broken file matters only if it may be why a device is missing.
		catalog, broken := devices.Read(devices.Dirs)
		var all []string
		for _, name := range node.Devices {
			names, err := catalog.Expand(name)
			if err != nil {
				return errors.Join(fmt.Errorf("%s: %w", node.Name, err), broken)
			}
			all = append(all, names...)
		}
		node.Devices = union(all, nil)
	}
	return nil
}
