package node

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/local"
	"raftup.dev/raftup/internal/volume/plugin"
)

const (
	scanInterval = time.Second
	// checkInterval is how often the Node is compared when no plugin has changed.
	checkInterval = 15 * time.Second
	// Free space is reported anew when it has moved by 1/spaceStep.
	spaceStep = 100
	// suddenStep is the move in free space that does not wait for the next comparison.
	suddenStep = 10
	// quietFailures lets the Node and the agent's rights appear before anything is logged.
	quietFailures = 30
)

// advertiser keeps the node's plugins and free space on its Node.
type advertiser struct {
	api     client.Client
	name    string
	disk    string
	volumes *local.Volumes

	// known is closed once the Node has been read, and pool is set.
	known     chan struct{}
	markKnown func()
	pool      atomic.Pointer[string]
}

func newAdvertiser(api client.Client, name string, volumes *local.Volumes) (*advertiser, error) {
	// Sandboxes have their own machine ID, but the kernel's boot ID.
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	var folder unix.Stat_t
	if err := unix.Stat(volumes.Dir(), &folder); err != nil {
		return nil, fmt.Errorf("stat %s: %w", volumes.Dir(), err)
	}
	known := make(chan struct{})
	return &advertiser{
		api: api, name: name, volumes: volumes, disk: fmt.Sprintf("%s/%d", strings.TrimSpace(string(boot)), folder.Dev),
		known: known, markKnown: sync.OnceFunc(func() { close(known) }),
	}, nil
}

func (a *advertiser) run(ctx context.Context) {
	var advertised map[string]plugin.Status
	var checked time.Time
	var roomThen int64
	failures := 0
	for ticker := time.Tick(scanInterval); ; {
		room, _ := disk.Room(a.volumes.Dir()) // advertise reports a failure.
		plugins := a.volumes.Plugins.Scan(ctx)
		if !maps.Equal(plugins, advertised) || time.Since(checked) > checkInterval || max(room-roomThen, roomThen-room) > room/suddenStep {
			if err := a.advertise(ctx, plugins); err == nil {
				advertised, checked, roomThen, failures = plugins, time.Now(), room, 0
			} else if failures++; failures == quietFailures {
				slog.Warn("cannot advertise the node's volume plugins", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker:
		}
	}
}

func (a *advertiser) advertise(ctx context.Context, plugins map[string]plugin.Status) error {
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	node := &corev1.Node{}
	if err := a.api.Get(ctx, client.ObjectKey{Name: a.name}, node); err != nil {
		return err
	}
	a.pool.Store(new(volume.PoolOf(node)))
	a.markKnown()
	free, err := disk.Room(a.volumes.Dir())
	if err != nil {
		return err
	}
	wanted := node.DeepCopy()
	if err := describe(wanted, volume.Report{Disk: a.disk, FreeBytes: free, KeptBytes: a.volumes.LeftFree(), Borrowed: a.volumes.InSandbox()}, plugins); err != nil {
		return err
	}
	if maps.Equal(wanted.Labels, node.Labels) && maps.Equal(wanted.Annotations, node.Annotations) {
		return nil
	}
	return a.api.Patch(ctx, wanted, client.MergeFrom(node))
}

func describe(node *corev1.Node, report volume.Report, plugins map[string]plugin.Status) error {
	free := report.FreeBytes
	report.FormatVersion, report.Problems = volume.ReportFormat, map[string]string{}
	if last, found := volume.ReportOf(node); found && max(last.FreeBytes-free, free-last.FreeBytes) < free/spaceStep {
		report.FreeBytes = last.FreeBytes
	}
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return strings.HasPrefix(key, volume.PluginLabelPrefix) })
	for name, status := range plugins {
		if status.Problem != "" {
			report.Problems[name] = status.Problem
		} else {
			metav1.SetMetaDataLabel(&node.ObjectMeta, volume.PluginLabelPrefix+name, versionLabel(status.Version))
		}
	}
	encoded, err := json.Marshal(report)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, volume.ReportAnnotation, string(encoded))
	return err
}

// versionLabel cuts a version where a label could not hold it, as at the + of 1.2.0+build.
func versionLabel(version string) string {
	version = strings.TrimSpace(version)
	version = version[:min(len(version), validation.LabelValueMaxLength)]
	for len(validation.IsValidLabelValue(version)) > 0 {
		version = version[:len(version)-1]
	}
	return version
}
