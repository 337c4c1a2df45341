package filetree

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Verify checks the content against its checksums. A shared file, which may be
// most of the tree, is read only if its time shows that something has touched it.
func (t *Tree) Verify(ctx context.Context) error {
	if t.imported {
		return nil
	}
	return t.inParallel(ctx, func(ctx context.Context, entry *Entry) error {
		if entry.Data == 0 {
			return nil
		}
		info, err := inspect(t.dataFile(entry))
		switch {
		case err != nil:
			return Damaged("the content of %q: %w", entry.Path, err)
		case info.kind() != File || int64(info.Size) != entry.Size:
			return Damaged("%q has another size", entry.Path)
		case entry.Shared && (!sameMode(info.permissions(), entry.Mode) || info.Uid != entry.UID || info.Gid != entry.GID):
			return Damaged("%q has another owner or mode", entry.Path)
		case entry.Shared && info.modified() == entry.Modified:
			return nil
		}
		return t.readVerified(ctx, entry, io.Discard)
	})
}

// sameMode lets a file have become read-only, as containerd makes a blob a moment after it has stored it.
func sameMode(now, captured uint32) bool { return now == captured || now == captured&^0o222 }

func (t *Tree) readVerified(ctx context.Context, entry *Entry, out io.Writer) error {
	digest, err := entry.readContent(ctx, t.dataFile(entry), out)
	if err == nil && !bytes.Equal(digest, entry.Digest) {
		return errChecksum(entry)
	}
	return err
}

func errChecksum(entry *Entry) error { return Damaged("%q does not match its checksum", entry.Path) }

// Restore makes the tree in a folder that has none of its names. It does not flush the disk.
func (t *Tree) Restore(ctx context.Context, target string) error {
	r := restoration{Tree: t, target: target, writer: &writer{space: Space(target)}}
	r.writer.noReflinks.Store(t.imported) // A link is cheaper, and here as good.
	// Folders get their metadata last: what is made in them would change their time, and inherit their ACL.
	for _, step := range []func(context.Context) error{r.makeFolders, r.makeFiles, r.makeHardLinks, r.finishFolders} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

type restoration struct {
	*Tree
	target string
	writer *writer
}

func (r restoration) path(name string) string { return filepath.Join(r.target, name) }

func (r restoration) inOrder(ctx context.Context, kind Kind, visit func(*Entry) error) error {
	for i := range r.Entries {
		if r.Entries[i].Kind != kind {
			continue
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := r.writer.space.Check(0); err != nil {
			return err
		}
		if err := visit(&r.Entries[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r restoration) makeFolders(ctx context.Context) error {
	return r.inOrder(ctx, Folder, func(entry *Entry) error { return os.Mkdir(r.path(entry.Path), 0o700) })
}

func (r restoration) makeHardLinks(ctx context.Context) error {
	return r.inOrder(ctx, HardLink, func(entry *Entry) error { return os.Link(r.path(entry.Target), r.path(entry.Path)) })
}

func (r restoration) finishFolders(context.Context) error {
	for _, entry := range slices.Backward(r.Entries) {
		if entry.Kind == Folder {
			if err := entry.applyMetadata(r.path(entry.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r restoration) makeFiles(ctx context.Context) error {
	return r.inParallel(ctx, func(ctx context.Context, entry *Entry) (err error) {
		path := r.path(entry.Path)
		var linked bool
		switch {
		case entry.Kind == Folder || entry.Kind == HardLink:
			return nil
		case entry.Data != 0:
			linked, err = r.writer.duplicate(ctx, entry, r.dataFile(entry), path, entry.Shared || r.imported)
		default:
			err = r.makeEmpty(ctx, entry, path)
		}
		if err != nil || linked && !r.imported {
			return err
		}
		return entry.applyMetadata(path)
	})
}

// makeEmpty makes what has no content.
func (r restoration) makeEmpty(ctx context.Context, entry *Entry, path string) error {
	if err := r.writer.space.Check(0); err != nil {
		return err
	}
	switch entry.Kind {
	case File:
		return r.writer.write(ctx, entry, path, nil)
	case Symlink:
		return os.Symlink(entry.Target, path)
	}
	return pathError("mknod", path, unix.Mknod(path, entry.Kind.typeBits()|0o600, int(entry.Device)))
}
