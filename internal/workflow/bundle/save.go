package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/home"
)

// Save is Write to a new file, which belongs to whoever called sudo.
func Save(ctx context.Context, path string, folder home.Cluster, reports ...Report) (missing []string, err error) {
	user := caller.Current()
	var file *os.File
	err = user.Do(func() (err error) {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists already: name a new file", path)
	} else if err != nil {
		return nil, fmt.Errorf("%w: name a file in a folder that you can write to", err)
	}
	missing, err = Write(ctx, file, folder, reports...)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, user.Do(func() error { return os.Remove(path) }))
	}
	return missing, nil
}
