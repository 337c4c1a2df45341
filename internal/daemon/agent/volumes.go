package agent

import (
	"context"
	"slices"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume/local"
	volumenode "raftup.dev/raftup/internal/volume/node"
)

func (a *agent) serveVolumes(ctx context.Context) error {
	config := local.Config{Node: a.node.Name, StateDir: nodefs.StateDir}
	if a.node.Kind == nodeconfig.Sandbox {
		config.HoldsDir = nodefs.VolumeHoldsDir
		if slices.ContainsFunc(a.node.Mounts, func(mount spec.Mount) bool { return mount.NodePath == spec.LocalPathDir }) {
			config.PlainDir = spec.LocalPathDir
		}
	} else {
		config.KubeletPercent = 16 // Upstream evicts below 15.
	}
	return volumenode.Run(ctx, volumenode.Config{
		Config: config, KubeletDir: nodefs.KubeletDir, REST: a.node.REST(identity.ForAgent), KubeletREST: a.node.REST(identity.ForKubelet),
	})
}
