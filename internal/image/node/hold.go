package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"raftup.dev/raftup/internal/image"
)

// A pin is remembered as a lease with these labels, not on the image:
// containerd replaces an image's labels whenever the kubelet pulls it.
const (
	nameLabel   = "raftup.v1.name"
	digestLabel = "raftup.v1.digest"
	idLabel     = "raftup.v1.id"
)

const managedLabel = "io.cri-containerd.image"

// pinnedLabels show an image to the kubelet and exempt it from its collection.
func pinnedLabels() map[string]string {
	return map[string]string{managedLabel: "managed", "io.cri-containerd.pinned": "pinned"}
}

// recordNames are the names under which containerd's CRI service files an
// image. It stays pinned while any of them is, and no pull unpins the last.
func recordNames(pin image.Pin) []string {
	repository := pin.Name
	if named, err := image.ParseName(pin.Name); err == nil {
		repository = named.Name()
	}
	return []string{pin.Name, repository + "@" + pin.Digest.String(), pin.ID.String()}
}

type holder struct {
	config   Config
	hosts    docker.RegistryHosts
	client   *containerd.Client
	resolver remotes.Resolver
}

// hold makes sure that the kubelet can start an image without a pull, also after a power cut.
func (h holder) hold(ctx context.Context, pin image.Pin, check bool) error {
	_, err := h.client.LeasesService().Create(ctx,
		leases.WithID("raftup-"+digest.FromString(pin.Name+" "+pin.Digest.String()).Encoded()),
		leases.WithLabels(map[string]string{nameLabel: pin.Name, digestLabel: pin.Digest.String(), idLabel: pin.ID.String()}))
	if err != nil && !errdefs.IsAlreadyExists(err) {
		return err
	}
	if present, err := h.client.ImageService().Get(ctx, pin.Name); check && err == nil && present.Target.Digest == pin.Digest {
		if err := h.mendMetadata(ctx, present); err != nil {
			return err
		}
	}
	target, err := h.pull(ctx, pin)
	if err != nil {
		return err
	}
	if err := h.settle(ctx, images.Image{Name: pin.Name, Target: target}, check); err != nil {
		return err
	}
	for _, name := range recordNames(pin) {
		if err := h.record(ctx, name, target); err != nil {
			return err
		}
	}
	return retry(ctx, func() error { return h.verify(ctx, pin) })
}

func (h holder) pull(ctx context.Context, pin image.Pin) (ocispec.Descriptor, error) {
	if present, err := h.client.GetImage(ctx, pin.Name); err == nil && present.Target().Digest == pin.Digest {
		if unpacked, err := present.IsUnpacked(ctx, ""); err == nil && unpacked {
			return present.Target(), nil
		}
	}
	ctx, release, err := h.client.WithLease(ctx)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	defer func() { _ = release(context.WithoutCancel(ctx)) }() // Otherwise it runs out.
	if err := h.unpackAsFetched(ctx, pin); err != nil {
		return ocispec.Descriptor{}, err
	}
	pulled, err := h.client.Pull(ctx, pin.Name,
		containerd.WithResolver(h.resolver),
		containerd.WithPullUnpack,
		containerd.WithPullLabels(pinnedLabels()),
		// The keeper has the packed layers, so a second copy on each node is waste.
		containerd.WithChildLabelMap(images.ChildGCLabelsFilterLayers))
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	if got := pulled.Target().Digest; got != pin.Digest {
		return ocispec.Descriptor{}, fmt.Errorf("got %s instead of %s", got, pin.Digest)
	}
	return pulled.Target(), nil
}

func (h holder) record(ctx context.Context, name string, target ocispec.Descriptor) error {
	service := h.client.ImageService()
	wanted := images.Image{Name: name, Target: target, Labels: pinnedLabels()}
	present, err := service.Get(ctx, name)
	if err == nil && present.Target.Digest == target.Digest && maps.Equal(present.Labels, wanted.Labels) {
		return nil
	}
	if _, err = service.Create(ctx, wanted); errdefs.IsAlreadyExists(err) {
		_, err = service.Update(ctx, wanted)
	}
	return err
}

// verify asks as the kubelet does. The CRI service learns of changes a moment late.
func (h holder) verify(ctx context.Context, pin image.Pin) error {
	connection, ok := h.client.Conn().(grpc.ClientConnInterface)
	if !ok {
		return errors.New("no gRPC connection to containerd")
	}
	status, err := cri.NewImageServiceClient(connection).ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: pin.Name}})
	if err != nil {
		return err
	}
	if seen := status.GetImage(); seen.GetId() != pin.ID.String() || !seen.GetPinned() {
		return fmt.Errorf("the kubelet sees %q (pinned: %t) instead of %s", seen.GetId(), seen.GetPinned(), pin.ID)
	}
	return nil
}

// releaseOthers removes images that were replaced or unloaded, unless their
// replacement failed. Running containers keep their files.
func (h holder) releaseOthers(ctx context.Context, pins []image.Pin, failed map[string]bool) error {
	held, err := h.client.LeasesService().List(ctx, `labels."`+nameLabel+`"`)
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	for _, pin := range pins {
		for _, name := range recordNames(pin) {
			needed[name] = true
		}
	}
	for _, lease := range held {
		old := image.Pin{Name: lease.Labels[nameLabel], Digest: digest.Digest(lease.Labels[digestLabel]), ID: digest.Digest(lease.Labels[idLabel])}
		if slices.Contains(pins, old) || failed[old.Name] {
			continue
		}
		for _, name := range recordNames(old) {
			if needed[name] {
				continue
			}
			// With the target given, a name that has moved on to another image stays.
			err := h.client.ImageService().Delete(ctx, name, images.DeleteTarget(&ocispec.Descriptor{Digest: old.Digest}))
			if err != nil && !errdefs.IsNotFound(err) {
				return err
			}
		}
		if err := h.client.LeasesService().Delete(ctx, lease); err != nil {
			return err
		}
	}
	return nil
}
