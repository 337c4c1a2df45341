package enroll

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"raftup.dev/raftup/internal/state/download"
	"raftup.dev/raftup/internal/state/release"
)

// executable is a raftup to upload. It is read and packed once, however many machines get it.
type executable struct {
	architecture release.Architecture
	release      string
	size         int64
	checksum     func() (string, error)
	// packed is by the program that unpacks it.
	packed map[string]func() ([]byte, error)
}

// unpackers are in order of preference. Each copies stdin to stdout.
var unpackers = []struct{ program, command string }{{"zstd", "zstd -dcq"}, {"gzip", "gzip -dc"}, {"cat", "cat"}}

func openExecutable(path string) (*executable, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	architecture, err := release.ArchitectureOf(path)
	if err != nil {
		return nil, err
	}
	id, err := release.IDOf(path)
	if err != nil {
		return nil, err
	}
	pack := func(wrap func(io.Writer) (io.WriteCloser, error)) func() ([]byte, error) {
		return sync.OnceValues(func() ([]byte, error) { return compress(path, info.Size(), wrap) })
	}
	return &executable{
		architecture: architecture,
		release:      id,
		size:         info.Size(),
		checksum:     sync.OnceValues(func() (string, error) { return download.Sum(path) }),
		packed: map[string]func() ([]byte, error){
			"zstd": pack(func(w io.Writer) (io.WriteCloser, error) {
				return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
			}),
			"gzip": pack(func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) }),
			"cat":  sync.OnceValues(func() ([]byte, error) { return os.ReadFile(path) }),
		},
	}, nil
}

func compress(path string, size int64, wrap func(io.Writer) (io.WriteCloser, error)) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	packed := bytes.NewBuffer(make([]byte, 0, size/2))
	packer, err := wrap(packed)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(packer, file); err != nil {
		return nil, err
	}
	err = packer.Close()
	return packed.Bytes(), err
}

// executables are those that a command can upload. The first one of each architecture counts.
type executables []*executable

// openExecutables takes the one that the user has named, if any, then the cluster's own, those beside the installed one, and this one.
func openExecutables(named, own string) (all executables, err error) {
	for _, path := range slices.Concat([]string{named, own}, release.Siblings(), []string{"/proc/self/exe"}) {
		// A file that is missing or damaged matters only to a machine of its architecture.
		if opened, err := openExecutable(path); err == nil {
			all = append(all, opened)
		} else if path == named && named != "" {
			return nil, err
		}
	}
	return all, nil
}

// of takes either name of an architecture.
func (all executables) of(architecture string) (*executable, error) {
	for _, candidate := range all {
		if candidate.architecture.Uname == architecture || candidate.architecture.Go == architecture {
			return candidate, nil
		}
	}
	return nil, fmt.Errorf("the machine is %s, and there is no executable for that: put %s into %s, or name one with --binary",
		architecture, release.SiblingFor(architecture), release.InstalledIn())
}

// executableFor is openExecutables for one machine.
func (s *session) executableFor(named, own string) (*executable, error) {
	all, err := openExecutables(named, own)
	if err != nil {
		return nil, err
	}
	return all.of(s.architecture)
}
