package enroll

import (
	"fmt"
	"path/filepath"

	"github.com/klauspost/compress/zstd"

	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/workflow/cluster"
)

// executableFor falls back on the cluster's own, so that one inventory can hold two architectures.
func (r *run) executableFor(j *job) *executable {
	if r.binary != nil && (r.binary.architecture == j.session.architecture || r.own.architecture != j.session.architecture) {
		return r.binary
	}
	return r.own
}

func programsDir(c *cluster.Cluster, node string) string {
	return registry.ProgramsDir(c.Folder.ImagesDir(), node)
}

// storePrograms lets the registry make built-in images that a machine with another executable can run.
// They are served to that machine alone, since they come from it.
func (r *run) storePrograms(j *job) error {
	dir := programsDir(r.cluster, j.Node)
	if r.executableFor(j) == r.own {
		return disk.RemoveTree(dir)
	}
	const largestProgram = 64 << 20
	unpacker, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largestProgram))
	if err != nil {
		return err
	}
	defer unpacker.Close()
	for _, name := range registry.Programs() {
		program, err := call(j.session, machineapi.Helper, name)
		if err == nil {
			program, err = unpacker.DecodeAll(program, nil)
		}
		if err == nil {
			err = disk.WriteFile(filepath.Join(dir, name), program, 0o600)
		}
		if err != nil {
			return fmt.Errorf("get %s from its executable: %w", name, err)
		}
	}
	return nil
}
