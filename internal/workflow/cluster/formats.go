package cluster

import (
	"context"
	"errors"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	imagestore "raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	volumestore "raftup.dev/raftup/internal/volume/store"
)

// checkFormats names the files of a stopped cluster that are too new for this
// executable's keeper and agents. They would find out only one by one, and in their logs.
func checkFormats(ctx context.Context, folder home.Cluster, cluster *spec.Cluster) error {
	outcomes := []error{
		errorOf(folder.LoadHosts()),
		errorOf(record.Load(identity.AuthorityDir(folder.AuthorityDir()))),
		errorOf(identity.AuthorityDir(folder.AuthorityDir()).Users()),
		errorOf(imagestore.Store(folder.ImagesDir()).Catalog()),
		errorOf(tunnel.LoadKey(folder.TunnelKey())),
		errorOf(revocation.Load(identity.AuthorityDir(folder.AuthorityDir()))),
	}
	for _, node := range cluster.Nodes {
		root := folder.Node(node.Name)
		outcomes = append(outcomes,
			errorOf(nodeconfig.LoadUnchecked(root.Path(nodefs.ConfigFile))),
			errorOf(etcddir.Dir(root.Path(nodefs.EtcdDir)).Note()),
			errorOf(volumestore.List(root.Path(nodefs.StateDir))))
	}
	reader, err := history.OpenReader(ctx, history.InCluster(folder.ReadableDir()))
	if err == nil {
		err = reader.Close()
	}
	var newer []error
	for _, err := range append(outcomes, err) {
		// A file that is missing or damaged is no reason to want another release.
		if _, isNewer := errors.AsType[*disk.NewerFormatError](err); isNewer {
			newer = append(newer, err)
		}
	}
	return errors.Join(newer...)
}

func errorOf[T any](_ T, err error) error { return err }
