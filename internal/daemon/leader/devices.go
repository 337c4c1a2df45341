package leader

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/dra"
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
			service.Wake(d.found)
		}
	}
}

func (d *deviceKinds) list() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.known)
}

// classifyDevices gives each kind a DeviceClass, and leaves those that exist as users have made them.
func (l *leader) classifyDevices(ctx context.Context) error {
	return service.AtEachWake(ctx, l.deviceKinds.found, func() error {
		if kinds := l.deviceKinds.list(); len(kinds) > 0 && l.Record.Last().Cluster().Software().OffersDevices() {
			return l.createClasses(ctx, kinds)
		}
		return nil
	})
}

func (l *leader) createClasses(ctx context.Context, kinds []string) error {
	if err := l.awaitAPI(ctx); err != nil {
		return err
	}
	for _, kind := range kinds {
		if _, err := l.client.ResourceV1().DeviceClasses().Create(ctx, dra.ClassOf(kind), metav1.CreateOptions{}); apierrors.IsInvalid(err) {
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
