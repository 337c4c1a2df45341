package filetree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Treatment says what a capture does with a path.
type Treatment int

// The treatments.
const (
	// Copy takes the path, and asks again about what is in it.
	Copy Treatment = iota
	// Share takes the path and all in it as content that is never written to.
	Share
	// Hollow takes a folder without what is in it.
	Hollow
	Skip
)

// Capture makes a Tree of a folder.
type Capture struct {
	// MountPoints were not entered. A folder among them is taken as an empty one.
	MountPoints []string

	source   string
	tree     Tree
	writer   writer
	lastData uint64
	ahead    map[string][]Entry
}

// NewCapture prepares to capture source. The content goes into dataDir, which must exist.
func NewCapture(source, dataDir string) *Capture {
	return &Capture{source: source, tree: Tree{DataDir: dataDir}, writer: writer{space: Space(dataDir)}, ahead: map[string][]Entry{}}
}

// ShareAhead does Run's work on a path to Share while the rest still changes.
// The path may vanish meanwhile, provided that Run is then not told to share it.
func (c *Capture) ShareAhead(ctx context.Context, name string) error {
	walk := c.newWalk(nil)
	if err := walk.visit(ctx, name, Share); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	c.ahead[name] = walk.entries
	return nil
}

// Run takes all that treat wants. Nothing may change the folder meanwhile.
func (c *Capture) Run(ctx context.Context, treat func(name string) Treatment) error {
	walk := c.newWalk(treat)
	err := walk.visitChildren(ctx, ".", Copy)
	c.tree.Entries = walk.entries
	return err
}

// Finish adds the checksums. The folder may change again by now.
func (c *Capture) Finish(ctx context.Context) (*Tree, error) {
	if err := c.tree.inParallel(ctx, func(ctx context.Context, entry *Entry) (err error) {
		if entry.Data != 0 {
			entry.Digest, err = entry.readContent(ctx, c.tree.dataFile(entry), io.Discard)
		}
		return err
	}); err != nil {
		return nil, err
	}
	return &c.tree, c.tree.check()
}

// walk is one pass over a part of the source. Hard links are kept within it,
// so that no writable name can ever lead to shared content.
type walk struct {
	*Capture
	treat   func(name string) Treatment
	entries []Entry
	// firstNames holds the files that have several names.
	firstNames map[fileID]string
}

type fileID struct {
	major, minor uint32
	inode        uint64
}

func (c *Capture) newWalk(treat func(string) Treatment) *walk {
	return &walk{Capture: c, treat: treat, firstNames: map[fileID]string{}}
}

func (w *walk) visitChildren(ctx context.Context, folder string, treatment Treatment) error {
	children, err := os.ReadDir(filepath.Join(w.source, folder))
	if err != nil {
		return err
	}
	for _, child := range children {
		name := path.Join(folder, child.Name())
		if treatment == Share {
			err = w.visit(ctx, name, Share)
		} else if own := w.treat(name); own == Share {
			err = w.share(ctx, name)
		} else if own != Skip {
			err = w.visit(ctx, name, own)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) share(ctx context.Context, name string) error {
	entries, done := w.ahead[name]
	if !done {
		inner := w.newWalk(nil)
		if err := inner.visit(ctx, name, Share); err != nil {
			return err
		}
		entries = inner.entries
	}
	w.entries = append(w.entries, entries...)
	return nil
}

func (w *walk) visit(ctx context.Context, name string, treatment Treatment) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if len(name) > MaxPath {
		return fmt.Errorf("the path %.300q... is over the limit of %d bytes", name, MaxPath)
	} else if len(w.entries) >= MaxEntries {
		return errTooMany
	}
	source := filepath.Join(w.source, name)
	info, err := inspect(source)
	if err != nil || info.kind() == "" {
		return err
	}
	if info.isMountPoint() {
		w.MountPoints = append(w.MountPoints, source)
		if info.kind() == Folder {
			w.entries = append(w.entries, Entry{Path: name, Kind: Folder, Mode: 0o755})
		}
		return nil
	}
	if info.kind() == File && info.Nlink > 1 {
		id := fileID{info.Dev_major, info.Dev_minor, info.Ino}
		if first, seen := w.firstNames[id]; seen {
			w.entries = append(w.entries, Entry{Path: name, Kind: HardLink, Target: first})
			return nil
		}
		w.firstNames[id] = name
	}
	entry, err := describe(source, &info)
	if err != nil {
		return err
	}
	entry.Path = name
	if entry.Kind == File {
		entry.Shared = treatment == Share
		if err := w.keepContent(ctx, &entry, source); err != nil {
			return err
		}
	}
	w.entries = append(w.entries, entry)
	if entry.Kind != Folder || treatment == Hollow {
		return nil
	}
	return w.visitChildren(ctx, name, treatment)
}

func (c *Capture) keepContent(ctx context.Context, entry *Entry, source string) (err error) {
	if entry.Extents, err = findExtents(source, entry.Size); err != nil || len(entry.Extents) == 0 {
		return err
	}
	c.lastData++
	if entry.Data = c.lastData; c.tree.inPlace != "" {
		return nil
	} else if err := c.writer.space.Check(0); err != nil {
		return err
	}
	linked, err := c.writer.duplicate(ctx, entry, source, c.tree.dataFile(entry), entry.Shared)
	if err != nil || linked || !entry.Shared {
		return err
	}
	return entry.applyMetadata(c.tree.dataFile(entry)) // Restore may link to it.
}
