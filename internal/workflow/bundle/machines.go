package bundle

import (
	"context"
	"path"
	"sync"

	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/daemon/keeper"
	"raftup.dev/raftup/internal/protocol/nodelog"
	"raftup.dev/raftup/internal/state/home"
)

// addMachines asks several at once, since each that is away takes its time to fail.
func (w *writer) addMachines(ctx context.Context, folder home.Cluster) {
	cluster, err := folder.Load()
	if err != nil {
		return // The bundle has the description as it is.
	}
	var (
		group   errgroup.Group
		writing sync.Mutex
	)
	group.SetLimit(16)
	for _, machine := range cluster.Enrolled() {
		group.Go(func() error {
			for _, program := range nodelog.Programs() {
				reader := nodelog.Reader{Keeper: keeper.Connect(folder), Request: nodelog.Request{Node: machine.Name, Program: program}}
				text, err := reader.Next(ctx)
				writing.Lock()
				w.add(path.Join("nodes", machine.Name, program+".log"), text, err)
				writing.Unlock()
				if err != nil {
					break
				}
			}
			return nil
		})
	}
	_ = group.Wait() // Each failure is noted as a missing file.
}
