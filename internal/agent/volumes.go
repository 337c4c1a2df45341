package agent

import (
	"context"

	"raftup.dev/raftup/internal/identity"
	"raftup.dev/raftup/internal/nodefs"
	volumenode "raftup.dev/raftup/internal/volume/node"
)

func (a *agent) serveVolumes(ctx context.Context) error {
	return volumenode.Run(ctx, volumenode.Config{
		NodeName: a.node.Name, REST: a.node.REST(identity.ForAgent), StateDir: nodefs.StateDir, KubeletDir: nodefs.KubeletDir,
	})
}
