// Package dra offers the devices of a node's CDI files to pods, as a driver for dynamic resource allocation.
package dra

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"raftup.dev/raftup/internal/linux/devices"
)

const (
	// DriverName is also the domain of the devices' attributes.
	DriverName   = "cdi.raftup.dev"
	scanInterval = 5 * time.Second
)

// Driver serves one node. Its zero value is ready.
type Driver struct {
	offered atomic.Pointer[[]devices.Device]
	fail    context.CancelCauseFunc
}

func (d *Driver) devices() []devices.Device {
	if offered := d.offered.Load(); offered != nil {
		return *offered
	}
	return nil
}

// Kinds lists those of the devices that it offers.
func (d *Driver) Kinds() (kinds []string) {
	for _, device := range d.devices() {
		kinds = append(kinds, device.Kind)
	}
	return slices.Compact(kinds)
}

// Run follows the files until ctx ends. It talks to nobody until the node has had a device. api is the kubelet's.
func (d *Driver) Run(ctx context.Context, api kubernetes.Interface, node string) error {
	ctx, d.fail = context.WithCancelCause(ctx)
	defer d.fail(nil)
	var helper *kubeletplugin.Helper
	defer func() { helper.Stop() }()
	dataDir := filepath.Join(kubeletplugin.KubeletPluginsDir, DriverName)
	for complaint := ""; ; {
		catalog, err := devices.Read(devices.Dirs)
		if err != nil && err.Error() != complaint {
			complaint = err.Error()
			slog.Warn("a CDI file is of no use", "error", err)
		}
		found := catalog.Devices()
		changed := !slices.Equal(found, d.devices())
		d.offered.Store(&found)
		// Pods that had a device cannot end without the driver, even if the device has gone.
		if _, neverRan := os.Stat(dataDir); helper == nil && (len(found) > 0 || neverRan == nil) {
			if helper, err = d.start(ctx, api, node, dataDir); err != nil {
				return err
			}
			changed = true
		}
		if changed && helper != nil {
			if err := helper.PublishResources(ctx, resourcesOf(node, found)); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(scanInterval):
		}
	}
}

func (d *Driver) start(ctx context.Context, api kubernetes.Interface, node, dataDir string) (*kubeletplugin.Helper, error) {
	if err := errors.Join(os.MkdirAll(dataDir, 0o750), os.MkdirAll(kubeletplugin.KubeletRegistryDir, 0o750)); err != nil {
		return nil, err
	}
	return kubeletplugin.Start(ctx, d,
		kubeletplugin.DriverName(DriverName), kubeletplugin.KubeClient(api), kubeletplugin.NodeName(node), kubeletplugin.HealthService(false))
}

func resourcesOf(node string, offered []devices.Device) resourceslice.DriverResources {
	var pool resourceslice.Pool
	for part := range slices.Chunk(offered, resourcev1.ResourceSliceMaxDevices) {
		var slice resourceslice.Slice
		for _, device := range part {
			slice.Devices = append(slice.Devices, resourcev1.Device{Name: nameOf(device.String()), Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
				"kind": {StringValue: new(attribute(device.Kind))}, "name": {StringValue: new(attribute(device.Name))},
			}})
		}
		pool.Slices = append(pool.Slices, slice)
	}
	if len(offered) == 0 {
		return resourceslice.DriverResources{}
	}
	return resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{node: pool}}
}

func attribute(text string) string {
	return text[:min(len(text), resourcev1.DeviceAttributeMaxValueLength)]
}

// nameOf makes a DNS label that still tells two names apart.
func nameOf(text string) string {
	plain := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(text), "-")
	return strings.TrimLeft(fmt.Sprintf("%.50s-%.4x", plain, sha256.Sum256([]byte(text))), "-")
}

// ClassOf lets pods ask for the devices of a kind, by a claim or as a resource of the kind's name.
func ClassOf(kind string) *resourcev1.DeviceClass {
	vendor, class, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(kind, "_", "-")), "/")
	return &resourcev1.DeviceClass{
		// The vendor's own driver may have a class of the plain name.
		ObjectMeta: metav1.ObjectMeta{Name: "cdi." + class + "." + vendor},
		Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: &kind, Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{
			Expression: fmt.Sprintf("device.driver == %q && device.attributes[%[1]q].kind == %q", DriverName, attribute(kind)),
		}}}},
	}
}

// PrepareResourceClaims names the CDI devices, which containerd then adds to the containers.
func (d *Driver) PrepareResourceClaims(_ context.Context, claims []*resourcev1.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	results, offered := map[types.UID]kubeletplugin.PrepareResult{}, d.devices()
	for _, claim := range claims {
		var result kubeletplugin.PrepareResult
		for _, allocated := range claim.Status.Allocation.Devices.Results {
			i := slices.IndexFunc(offered, func(device devices.Device) bool { return nameOf(device.String()) == allocated.Device })
			switch {
			case allocated.Driver != DriverName:
			case i < 0:
				result.Err = fmt.Errorf("no CDI file on the node describes the device %s any more", allocated.Device)
			default:
				result.Devices = append(result.Devices, kubeletplugin.Device{
					Requests: []string{allocated.Request}, PoolName: allocated.Pool, DeviceName: allocated.Device, CDIDeviceIDs: []string{offered[i].String()},
				})
			}
		}
		results[claim.UID] = result
	}
	return results, nil
}

// UnprepareResourceClaims has nothing to undo.
func (d *Driver) UnprepareResourceClaims(_ context.Context, claims []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	results := map[types.UID]error{}
	for _, claim := range claims {
		results[claim.UID] = nil
	}
	return results, nil
}

// HandleError has Run start afresh after an error that will not pass.
func (d *Driver) HandleError(_ context.Context, err error, message string) {
	if slog.Warn(message, "error", err); !errors.Is(err, kubeletplugin.ErrRecoverable) {
		d.fail(err)
	}
}

// WatchHealthStatus is never called, since CDI says nothing of a device's health.
func (d *Driver) WatchHealthStatus(context.Context, chan<- kubeletplugin.DeviceHealthReport) error {
	return errors.ErrUnsupported
}
