package snapshot

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"raftup.dev/raftup/internal/state/snapshot/filetree"
)

// maxWindow bounds the memory that a file can make its reader take.
const maxWindow = 64 << 20

// Export writes the snapshot as a tar archive that is packed with zstd: its header's parts, and then its content.
func (s *Snapshot) Export(ctx context.Context, out io.Writer) error {
	packer, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	err = s.writeArchive(ctx, tar.NewWriter(packer))
	if closeErr := packer.Close(); err == nil {
		return closeErr
	}
	return err
}

func (s *Snapshot) writeArchive(ctx context.Context, archive *tar.Writer) error {
	header, err := newHeader(s.Manifest, s.tree)
	if err != nil {
		return err
	}
	if err := header.writeTo(archive); err != nil {
		return err
	}
	if err := s.tree.Export(ctx, archive); err != nil {
		return err
	}
	return archive.Close()
}

func (h *header) writeTo(archive *tar.Writer) error {
	for _, part := range h.parts() {
		if err := archive.WriteHeader(&tar.Header{Name: part.name, Mode: 0o600, Size: int64(len(*part.content))}); err != nil {
			return err
		}
		if _, err := archive.Write(*part.content); err != nil {
			return err
		}
	}
	return nil
}

// Import unpacks and verifies what Export wrote, into a draft that can be
// restored once. accept may refuse it by its manifest, before the long part.
func (s Store) Import(ctx context.Context, in io.Reader, accept func(Manifest) error) (*Snapshot, error) {
	unpacker, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	defer unpacker.Close()
	archive := tar.NewReader(unpacker)
	manifest, tree, err := readHeader("", func(part part) ([]byte, error) { return part.readMember(archive) })
	if err != nil {
		return nil, err
	}
	if err := accept(manifest); err != nil {
		return nil, err
	}
	draft, err := s.Draft(ctx)
	if err != nil {
		return nil, err
	}
	draft.Manifest, draft.FromFile, draft.tree, tree.DataDir = manifest, true, tree, draft.dataDir()
	if err = os.Mkdir(tree.DataDir, 0o700); err == nil {
		err = tree.Import(ctx, archive)
	}
	if err == nil {
		err = checkEnd(archive, unpacker)
	}
	if err != nil {
		return nil, errors.Join(err, draft.Close())
	}
	return draft, nil
}

func (p part) readMember(archive *tar.Reader) ([]byte, error) {
	member, err := archive.Next()
	if p.name == manifestName && (errors.Is(err, zstd.ErrMagicMismatch) || errors.Is(err, tar.ErrHeader) || err == nil && member.Name != p.name) {
		return nil, errors.New("it is not a file that `raftup snapshot save --file` wrote")
	} else if err != nil {
		return nil, filetree.Damaged("%s: %w", p.name, err)
	} else if member.Name != p.name {
		return nil, filetree.Damaged("%s is missing", p.name)
	} else if member.Size > p.limit {
		return nil, p.errTooLarge()
	}
	return p.read(archive)
}

func (p part) read(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, p.limit+1))
	if err != nil {
		return nil, filetree.Damaged("%s: %w", p.name, err)
	} else if int64(len(data)) > p.limit {
		return nil, p.errTooLarge()
	}
	return data, nil
}

func (p part) errTooLarge() error {
	return fmt.Errorf("its %s is over the limit of %d KiB", p.name, p.limit>>10)
}

// checkEnd reads on to zstd's own checksum, which covers the bytes between the members too.
func checkEnd(archive *tar.Reader, unpacker io.Reader) error {
	_, err := archive.Next()
	if errors.Is(err, io.EOF) {
		// tar may have padded the archive to a whole record.
		_, err = io.CopyN(io.Discard, unpacker, 1<<20)
	}
	if err == nil {
		return filetree.Damaged("it goes on after its end")
	} else if !errors.Is(err, io.EOF) {
		return filetree.Damaged("its end: %w", err)
	}
	return nil
}
