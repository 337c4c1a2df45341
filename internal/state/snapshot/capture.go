package snapshot

import (
	"context"
	"os"

	"raftup.dev/raftup/internal/state/snapshot/filetree"
)

// Pause runs work while nothing changes the cluster's files.
type Pause func(ctx context.Context, work func(context.Context) error) error

// Capture fills a draft from a cluster's folder, and returns the mount points
// that it did not enter. Images, credentials and checksums are
// dealt with outside the pauses.
func (s *Snapshot) Capture(ctx context.Context, clusterDir string, manifest Manifest, pause Pause) (mountPoints []string, err error) {
	if err := os.Mkdir(s.dataDir(), 0o700); err != nil {
		return nil, err
	}
	if err := filetree.Space(s.dir).Check(0); err != nil {
		return nil, err
	}
	cluster, capture := &manifest.Cluster, filetree.NewCapture(clusterDir, s.dataDir())
	etcd := etcdOf(cluster)
	var layers map[string]bool
	readLayers := func(ctx context.Context) (err error) {
		layers, err = findLayers(ctx, clusterDir, cluster)
		return err
	}
	if err := pause(ctx, readLayers); err != nil {
		return nil, err
	}
	for layer := range layers {
		if err := capture.ShareAhead(ctx, layer); err != nil {
			return nil, err
		}
	}
	if err := pause(ctx, func(ctx context.Context) error {
		// containerd forgets a layer before it removes it, so one that is still listed was whole all along.
		if err := readLayers(ctx); err != nil {
			return err
		}
		return capture.Run(ctx, func(name string) filetree.Treatment { return treatment(cluster, etcd, layers, name) })
	}); err != nil {
		return nil, err
	}
	job := newScrubJob(cluster, capture.Files())
	if err := job.run(ctx, s.dir); err != nil {
		return nil, err
	}
	if err := capture.Reread(job.files()); err != nil {
		return nil, err
	}
	if s.tree, err = capture.Finish(ctx); err != nil {
		return nil, err
	}
	manifest.DataBytes, manifest.ImageBytes = s.tree.Sizes()
	s.Manifest = manifest
	return capture.MountPoints, checkLayout(cluster, s.tree)
}
