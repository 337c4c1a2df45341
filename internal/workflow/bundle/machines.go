package bundle

import (
	"context"
	"path"
	"sync"

	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/workflow/logs"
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
			for _, program := range nodefs.WorkerPrograms {
				piece, err := logs.OnMachine(folder, machine.Name, program).Next(ctx)
				writing.Lock()
				w.add(path.Join("nodes", machine.Name, program+".log"), piece.Text, err)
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
