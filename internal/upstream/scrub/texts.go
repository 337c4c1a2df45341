package scrub

import (
	"compress/gzip"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// window is how much of a file is in memory at once. Any pod can make its termination message as large as it likes.
	window = 16 << 20
	// overlap is longer than a token, so that each is whole in some window.
	overlap = 256 << 10
)

// scrubText reports whether the file held a token. It passes over holes.
func scrubText(path string) (found bool, err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	buffer := make([]byte, min(info.Size(), window))
	for offset := int64(0); ; offset += window - overlap {
		if offset, err = file.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return found, nil
		} else if err != nil {
			return found, err
		}
		text := buffer[:min(info.Size()-offset, window)]
		if _, err := file.ReadAt(text, offset); err != nil {
			return found, err
		}
		if voidTokensInLog(text) {
			found = true
			if _, err := file.WriteAt(text, offset); err != nil {
				return found, err
			}
		}
	}
}

func scrubPackedText(path, scratchDir string) error {
	packed, err := os.Open(path)
	if err != nil {
		return err
	}
	defer packed.Close()
	unpacker, err := gzip.NewReader(packed)
	if err != nil {
		_, err := scrubText(path)
		return err
	}
	text, err := os.CreateTemp(scratchDir, "")
	if err != nil {
		return err
	}
	defer os.Remove(text.Name())
	defer text.Close()
	// The kubelet may have been in the middle of packing it, so only a failure of the disk counts.
	if _, err := io.Copy(text, unpacker); errors.As(err, new(*os.PathError)) {
		return err
	}
	if found, err := scrubText(text.Name()); err != nil || !found {
		return err
	}
	if _, err := text.Seek(0, io.SeekStart); err != nil {
		return err
	}
	repacked, err := os.Create(path)
	if err != nil {
		return err
	}
	packer := gzip.NewWriter(repacked)
	_, err = io.Copy(packer, text)
	return errors.Join(err, packer.Close(), repacked.Close())
}
