package agent

import (
	"context"
	"errors"
	"io"
	"slices"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume/local"
	volumenode "raftup.dev/raftup/internal/volume/node"
)

func (a *agent) serveVolumes(ctx context.Context) error {
	config := local.Config{Node: a.node.Name, StateDir: nodefs.StateDir, RunDir: nodefs.PrivateRunDir}
	if a.node.Kind == nodeconfig.Sandbox {
		config.HoldsDir, config.SharedDir = nodefs.VolumeHoldsDir, nodefs.SharedVolumesDir
		if slices.ContainsFunc(a.node.Mounts, func(mount spec.Mount) bool { return mount.NodePath == spec.LocalPathDir }) {
			config.PlainDir = spec.LocalPathDir
		}
	} else {
		config.Dirs = a.node.VolumeDirs
		config.KubeletPercent = 16 // Upstream evicts below 15.
	}
	return volumenode.Run(ctx, volumenode.Config{
		Config: config, KubeletDir: nodefs.KubeletDir, REST: a.node.REST(identity.ForAgent), KubeletREST: a.node.REST(identity.ForKubelet),
		Opened: a.volumes.Store,
	})
}

var errVolumesClosed = errors.New("the node is still starting: try again")

func (a *agent) exportVolume(ctx context.Context, id string, archive io.Writer) (changed bool, err error) {
	volumes := a.volumes.Load()
	if volumes == nil {
		return false, errVolumesClosed
	}
	if err = volumes.Export(ctx, id, archive); errors.Is(err, local.ErrChanged) {
		return true, nil
	}
	return false, err
}

func (a *agent) importVolume(ctx context.Context, id string, archive io.Reader) error {
	volumes := a.volumes.Load()
	if volumes == nil {
		return errVolumesClosed
	}
	return volumes.Import(ctx, id, archive)
}
