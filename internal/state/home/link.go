package home

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"raftup.dev/raftup/internal/linux/disk"
)

// LinkOwnFiles gives another folder all that a stopped cluster has beside what a snapshot holds, by hard links.
func (c Cluster) LinkOwnFiles(ctx context.Context, to Cluster) error {
	other := func(path string) string { return to.Dir + strings.TrimPrefix(path, c.Dir) }
	link := func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() {
			return os.Mkdir(other(path), 0o700)
		}
		return os.Link(path, other(path))
	}
	for _, own := range []string{c.AuthorityDir(), c.Kubeconfig(), c.TunnelKey(), c.RegistryDir(), c.BackupsDir(), c.ReserveFile(), filepath.Dir(c.Keeper().LogFile)} {
		if _, err := os.Lstat(own); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := errors.Join(filepath.WalkDir(own, link), disk.SyncTree(ctx, other(own))); err != nil {
			return err
		}
	}
	return nil
}
