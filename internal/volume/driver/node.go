package driver

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/local"
	"raftup.dev/raftup/internal/volume/store"
)

// What the kubelet adds to a volume's context for a CSIDriver with podInfoOnMount.
const (
	podNameKey      = "csi.storage.k8s.io/pod.name"
	podNamespaceKey = "csi.storage.k8s.io/pod.namespace"
)

// node is CSI's node service. It has nothing to stage or expand: each pod's mount
// stands alone, and the node grows a volume when its HostVolume asks.
type node struct {
	csi.UnimplementedNodeServer
	name    string
	volumes *local.Volumes
	// pods reads the node's pods.
	pods client.Reader
}

func (n *node) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{
		NodeId:             n.name,
		AccessibleTopology: &csi.Topology{Segments: map[string]string{volume.NodeLabel: n.name}},
	}, nil
}

func (n *node) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	response := &csi.NodeGetCapabilitiesResponse{}
	for _, kind := range []csi.NodeServiceCapability_RPC_Type{
		csi.NodeServiceCapability_RPC_GET_VOLUME_STATS,
		// Without this, the kubelet sends ReadWriteOnce and ReadWriteOncePod as one mode.
		csi.NodeServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER,
		// Without this, the kubelet applies fsGroup to every volume, also to files that raftup did not make.
		csi.NodeServiceCapability_RPC_VOLUME_MOUNT_GROUP,
		// Without this, the kubelet still makes a folder to stage each volume in, and never removes it.
		csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME,
	} {
		response.Capabilities = append(response.Capabilities, &csi.NodeServiceCapability{
			Type: &csi.NodeServiceCapability_Rpc{Rpc: &csi.NodeServiceCapability_RPC{Type: kind}},
		})
	}
	return response, nil
}

func (n *node) NodeStageVolume(_ context.Context, call *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	return &csi.NodeStageVolumeResponse{}, requireTarget(call.VolumeId, call.StagingTargetPath)
}

func (n *node) NodeUnstageVolume(_ context.Context, call *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	return &csi.NodeUnstageVolumeResponse{}, requireTarget(call.VolumeId, call.StagingTargetPath)
}

func (n *node) NodePublishVolume(ctx context.Context, call *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	if err := requireTarget(call.VolumeId, call.TargetPath); err != nil {
		return nil, err
	}
	request := local.Request{
		Mount: store.Mount{Target: call.TargetPath, Claimant: v1.Claimant{
			Pod: call.VolumeContext[podNameKey], Namespace: call.VolumeContext[podNamespaceKey], ReadOnly: call.Readonly,
		}},
		Block:   call.VolumeCapability.GetBlock() != nil,
		Options: strings.Split(strings.Join(call.VolumeCapability.GetMount().GetMountFlags(), ","), ","),
	}
	switch mode := call.VolumeCapability.GetAccessMode().GetMode(); mode {
	case csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER, csi.VolumeCapability_AccessMode_SINGLE_NODE_MULTI_WRITER:
	case csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER:
		request.Exclusive = true
	case csi.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY:
		request.Options = append(request.Options, "ro")
	case csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER:
		request.ManyNodes = true
	default:
		return nil, status.Errorf(codes.InvalidArgument, "access mode %s is refused: %s", mode, volume.ValidAccessModes)
	}
	if group := call.VolumeCapability.GetMount().GetVolumeMountGroup(); group != "" {
		id, err := strconv.ParseUint(group, 10, 31)
		if err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "the group %q is not a number", group)
		}
		request.Group = &local.Group{ID: int(id), OnRootMismatch: func(ctx context.Context) (bool, error) { return n.onRootMismatch(ctx, request.Claimant) }}
	}
	return &csi.NodePublishVolumeResponse{}, withCode(n.volumes.Publish(ctx, call.VolumeId, request))
}

// onRootMismatch reads a pod's fsGroupChangePolicy, which the kubelet does not pass on.
func (n *node) onRootMismatch(ctx context.Context, claimant v1.Claimant) (bool, error) {
	var pod corev1.Pod
	if err := n.pods.Get(ctx, client.ObjectKey{Namespace: claimant.Namespace, Name: claimant.Pod}, &pod); err != nil {
		return false, fmt.Errorf("read the pod's fsGroupChangePolicy: %w", err)
	}
	security := pod.Spec.SecurityContext
	return security != nil && security.FSGroupChangePolicy != nil && *security.FSGroupChangePolicy == corev1.FSGroupChangeOnRootMismatch, nil
}

func (n *node) NodeUnpublishVolume(_ context.Context, call *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	if err := requireTarget(call.VolumeId, call.TargetPath); err != nil {
		return nil, err
	}
	return &csi.NodeUnpublishVolumeResponse{}, withCode(n.volumes.Unpublish(call.VolumeId, call.TargetPath))
}

func (n *node) NodeGetVolumeStats(ctx context.Context, call *csi.NodeGetVolumeStatsRequest) (*csi.NodeGetVolumeStatsResponse, error) {
	if err := requireTarget(call.VolumeId, call.VolumePath); err != nil {
		return nil, err
	}
	record, err := n.volumes.Get(call.VolumeId)
	isGuest := errors.Is(err, local.ErrNotFound)
	if isGuest {
		record, err = n.volumes.GetAsGuest(call.VolumeId)
	}
	if err != nil {
		return nil, withCode(err)
	}
	// For a block volume, the kubelet names a path of its own.
	if !record.Block && !isGuest && !slices.ContainsFunc(record.Mounts, func(m store.Mount) bool { return m.Target == call.VolumePath }) {
		return nil, status.Errorf(codes.NotFound, "the volume is not mounted at %s", call.VolumePath)
	}
	usage, err := n.volumes.Measure(ctx, record)
	if err != nil {
		return nil, withCode(err)
	}
	return &csi.NodeGetVolumeStatsResponse{Usage: []*csi.VolumeUsage{
		{Unit: csi.VolumeUsage_BYTES, Total: usage.Bytes.Total, Used: usage.Bytes.Used, Available: usage.Bytes.Available},
		{Unit: csi.VolumeUsage_INODES, Total: usage.Inodes.Total, Used: usage.Inodes.Used, Available: usage.Inodes.Available},
	}}, nil
}

func requireTarget(id, path string) error {
	if id == "" || !filepath.IsAbs(path) {
		return status.Error(codes.InvalidArgument, "a volume ID and an absolute path are required")
	}
	return nil
}

func withCode(err error) error {
	var refused *local.RefusedError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, local.ErrNotFound):
		return status.Error(codes.NotFound, err.Error())
	case errors.As(err, &refused):
		return status.Error(codes.FailedPrecondition, err.Error())
	default:
		return status.Error(codes.Internal, err.Error())
	}
}
