package keeper

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/daemon/dra"
	"raftup.dev/raftup/internal/linux/devices"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/state/spec"
)

// maxDeviceKinds bounds the classes that machines can have made.
const maxDeviceKinds = 256

// deviceKinds collects those that any node has.
type deviceKinds struct {
	mu    sync.Mutex
	known []string
	found chan struct{}
}

func (d *deviceKinds) note(kinds []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, kind := range kinds {
		if !slices.Contains(d.known, kind) && len(d.known) < maxDeviceKinds {
			d.known = append(d.known, kind)
			wake(d.found)
		}
	}
}

func (d *deviceKinds) list() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.known)
}

// classifyDevices gives each kind a DeviceClass, and leaves those that exist as users have made them.
func (k *keeper) classifyDevices(ctx context.Context) error {
	for _, node := range k.cluster().Nodes {
		k.deviceKinds.note(kindsOf(node))
	}
	for {
		if kinds := k.deviceKinds.list(); len(kinds) > 0 && k.cluster().Software().OffersDevices() {
			if err := k.createClasses(ctx, kinds); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-k.deviceKinds.found:
		}
	}
}

func (k *keeper) createClasses(ctx context.Context, kinds []string) error {
	config, err := k.awaitAPI(ctx, identity.Keeper)
	if err != nil {
		return err
	}
	api, err := resourceclient.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		if _, err := api.DeviceClasses().Create(ctx, dra.ClassOf(kind), metav1.CreateOptions{}); apierrors.IsInvalid(err) {
			slog.Warn("a kind of device gets no DeviceClass", "kind", kind, "error", err)
		} else if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func kindsOf(node spec.Node) (kinds []string) {
	for _, name := range node.Devices {
		kind, _, _ := strings.Cut(name, "=")
		kinds = append(kinds, kind)
	}
	return kinds
}

// passDevices writes a sandbox's CDI files, and returns the mounts that they need. A node must boot without a device that has gone.
func (k *keeper) passDevices(node spec.Node) (binds []sandbox.Bind, err error) {
	const dir = "/etc/cdi"
	root := k.folder.Node(node.Name)
	if err := root.RefuseLinks(dir); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(root.Path(dir)) // It has had no device.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "raftup-") {
			if err := disk.RemoveFile(root.Path(filepath.Join(dir, entry.Name()))); err != nil {
				return nil, err
			}
		}
	}
	if len(node.Devices) == 0 {
		return nil, nil
	}
	catalog, _ := devices.Read(devices.Dirs) // Pass names what is missing.
	passage, missing := catalog.Pass(node.Devices)
	if missing != nil {
		slog.Warn("a node lacks a device", "node", node.Name, "error", missing)
	}
	for i, file := range passage.Files {
		if err := disk.WriteFile(root.Path(fmt.Sprintf("%s/raftup-%d.json", dir, i)), file, 0o644); err != nil {
			return nil, err
		}
	}
	for _, path := range passage.Paths {
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && !sandbox.ShowsAlready(path) {
			binds = append(binds, sandbox.Bind{Source: path, Target: path, ReadOnly: info.Mode().IsRegular()})
		}
	}
	return binds, nil
}
