package filetree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Files says where the content of each captured file is, by its name. A caller
// may change or remove those files before Finish, and then calls Reread.
func (c *Capture) Files() map[string]string { return c.tree.ownFiles(c.tree.dataFile) }

// RestoredFiles is Files for a tree that was restored to target. No link is on the way to any of them.
func (t *Tree) RestoredFiles(target string) map[string]string {
	return t.ownFiles(func(entry *Entry) string { return filepath.Join(target, entry.Path) })
}

// ownFiles leaves out the files that are empty, or shared with others.
func (t *Tree) ownFiles(locate func(*Entry) string) map[string]string {
	files := map[string]string{}
	for i := range t.Entries {
		if entry := &t.Entries[i]; entry.Data != 0 && !entry.Shared {
			files[entry.Path] = locate(entry)
		}
	}
	return files
}

// Reread takes some of Files as they are now, and drops those that are gone. None may have become empty.
func (c *Capture) Reread(files []string) error {
	files = slices.Sorted(slices.Values(files))
	kept := c.tree.Entries[:0]
	for _, entry := range c.tree.Entries {
		file := c.tree.dataFile(&entry)
		if _, edited := slices.BinarySearch(files, file); edited {
			info, err := os.Lstat(file)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return err
			}
			entry.Size = info.Size()
			if entry.Extents, err = findExtents(file, entry.Size); err != nil {
				return err
			}
		}
		kept = append(kept, entry)
	}
	c.tree.Entries = kept
	return nil
}
