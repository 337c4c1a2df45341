package agent

import (
	"context"
	"errors"
	"net/http"
	"runtime"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/image"
	imagenode "raftup.dev/raftup/internal/image/node"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
)

func (a *agent) imageConfig() imagenode.Config {
	return imagenode.Config{
		ContainerdSocket: nodefs.ContainerdSocket,
		ContentDir:       nodefs.ContentDir,
		ScrapDir:         nodefs.ScrapDir,
		OffersDir:        nodefs.OffersDir,
		MountsDir:        nodefs.RunDir + "/unpacking",
		CheckedFile:      nodefs.RunDir + "/images-checked",
		HostsDir:         nodefs.RegistryHostsDir,
		RegistryURL:      a.node.RegistryURL(),
		CAFile:           component.Credentials.Authority(),
		ClientPEMFile:    component.Credentials.Pair(identity.ForAgent),
		NodeName:         a.node.Name,
	}
}

// syncImages lets the kubelet start after one check, even a failed one: on a full disk, it takes a kubelet to make room.
func (a *agent) syncImages(ctx context.Context) error {
	err := imagenode.Check(ctx, a.imageConfig())
	a.imagesChecked.Store(true)
	if err != nil {
		return err
	}
	return imagenode.Sync(ctx, a.imageConfig())
}

func (a *agent) checkedImages(context.Context) bool { return a.imagesChecked.Load() }

func (a *agent) sealImages(ctx context.Context) error {
	return imagenode.SealPulls(ctx, a.imageConfig())
}

func (a *agent) handleImages(mux *http.ServeMux) {
	agentapi.ImagePrograms.Handle(mux, func(_ context.Context, architecture string) (programs map[string][]byte, err error) {
		if architecture == runtime.GOARCH {
			return nil, nil
		}
		programs = map[string][]byte{}
		for _, name := range registry.Programs() {
			if programs[name], err = release.PackedHelper(name); err != nil {
				return nil, err
			}
		}
		return programs, nil
	})
	agentapi.SyncImages.Handle(mux, func(ctx context.Context, request agentapi.ImageSync) ([]image.Outcome, error) {
		if request.Copy && a.replica == nil {
			return nil, errors.New("it is not yet a control plane")
		} else if request.Copy {
			if err := a.replica.FollowKeeper(ctx); err != nil {
				return nil, err
			}
			return nil, a.replica.CatchUp(ctx)
		}
		return imagenode.Reconcile(ctx, a.imageConfig(), request.Check, request.Offers)
	})
	agentapi.ListLayers.Handle(mux, func(ctx context.Context, images []digest.Digest) ([]image.Layer, error) {
		return imagenode.Layers(ctx, a.imageConfig(), images)
	})
}
