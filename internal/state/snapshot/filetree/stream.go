package filetree

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"slices"
)

// In an archive, each content is a member that is named by its digest. It
// stands once, where the entries first need it, and without its holes.

func (e *Entry) memberName() string { return "data/" + hex.EncodeToString(e.Digest) }

// Export writes the tree's content to an archive, and verifies it on the way.
func (t *Tree) Export(ctx context.Context, archive *tar.Writer) error {
	written := map[string]bool{}
	for i := range t.Entries {
		entry := &t.Entries[i]
		if entry.Data == 0 || written[entry.memberName()] {
			continue
		}
		written[entry.memberName()] = true
		if err := archive.WriteHeader(&tar.Header{Name: entry.memberName(), Mode: 0o600, Size: entry.dataBytes()}); err != nil {
			return err
		}
		if err := t.readVerified(ctx, entry, archive); err != nil {
			return err
		}
	}
	return nil
}

// Import fills the empty DataDir of a parsed tree from what Export wrote. The tree can then be restored once.
func (t *Tree) Import(ctx context.Context, archive *tar.Reader) error {
	writer := &writer{space: Space(t.DataDir)}
	first := map[string]*Entry{}
	for i := range t.Entries {
		entry := &t.Entries[i]
		if entry.Data == 0 {
			continue
		}
		var err error
		if twin := first[entry.memberName()]; twin != nil {
			err = t.importTwin(ctx, writer, entry, twin)
		} else {
			first[entry.memberName()], err = entry, t.importMember(ctx, writer, entry, archive)
		}
		if err != nil {
			return err
		}
	}
	t.imported = true
	return nil
}

func (t *Tree) importMember(ctx context.Context, writer *writer, entry *Entry, archive *tar.Reader) error {
	header, err := archive.Next()
	if err != nil {
		return Damaged("the content of %q: %w", entry.Path, err)
	} else if header.Name != entry.memberName() || header.Size != entry.dataBytes() {
		return Damaged("the content of %q is missing", entry.Path)
	}
	return t.importContent(ctx, writer, entry, archive)
}

// importTwin makes a second file with the same bytes, as the nodes' copies of an image have.
func (t *Tree) importTwin(ctx context.Context, writer *writer, entry, twin *Entry) error {
	if entry.Size == twin.Size && slices.Equal(entry.Extents, twin.Extents) {
		_, err := writer.duplicate(ctx, entry, t.dataFile(twin), t.dataFile(entry), false)
		return err
	}
	source, err := openFile(t.dataFile(twin))
	if err != nil {
		return err
	}
	defer source.Close()
	var parts []io.Reader
	for _, extent := range twin.Extents {
		parts = append(parts, io.NewSectionReader(source, extent.Offset, extent.Length))
	}
	return t.importContent(ctx, writer, entry, io.MultiReader(parts...))
}

func (t *Tree) importContent(ctx context.Context, writer *writer, entry *Entry, content io.Reader) error {
	hash := sha256.New()
	buffer := make([]byte, min(entry.dataBytes(), 1<<20))
	err := writer.write(ctx, entry, t.dataFile(entry), func(file *os.File, _, length int64) error {
		// Not io.Copy, whose error would not tell a bad archive from a bad disk.
		for ; length > 0; length -= int64(len(buffer)) {
			piece := buffer[:min(length, int64(len(buffer)))]
			if _, err := io.ReadFull(content, piece); err != nil {
				return Damaged("the content of %q: %w", entry.Path, err)
			}
			hash.Write(piece)
			if _, err := file.Write(piece); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && !bytes.Equal(hash.Sum(nil), entry.Digest) {
		return errChecksum(entry)
	}
	return err
}
