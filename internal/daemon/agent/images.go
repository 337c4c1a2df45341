package agent

import (
	"context"
	"net/http"
	"net/netip"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/image"
	imagenode "raftup.dev/raftup/internal/image/node"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
)

func (a *agent) imageConfig() imagenode.Config {
	return imagenode.Config{
		ContainerdSocket: nodefs.ContainerdSocket,
		HostsDir:         nodefs.RegistryHostsDir,
		RegistryURL:      "https://" + netip.AddrPortFrom(a.node.Network.Gateway(), nodefs.RegistryPort).String(),
		CAFile:           component.Credentials.Authority(),
		ClientPEMFile:    component.Credentials.Pair(identity.ForAgent),
		NodeName:         a.node.Name,
	}
}

func (a *agent) syncImages(ctx context.Context) error { return imagenode.Sync(ctx, a.imageConfig()) }

func (a *agent) handleImages(mux *http.ServeMux) {
	agentapi.SyncImages.Handle(mux, func(ctx context.Context, _ rpc.Nothing) ([]image.Outcome, error) {
		return imagenode.Reconcile(ctx, a.imageConfig())
	})
}
