// Package release stores a copy of the running executable with its helpers,
// so that rebuilding or upgrading raftup never changes a cluster.
package release

import (
	"crypto/sha256"
	"debug/elf"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/linux/disk"
)

// Names in a release folder.
const (
	Executable = "raftup"
	Init       = "raftup-init"
)

// linkedPrograms are the names under which the executable acts as an upstream program.
var linkedPrograms = []string{
	"containerd", "coredns", "etcd", "kube-apiserver", "kube-controller-manager",
	"kube-proxy", "kube-scheduler", "kubectl", "kubelet", "metrics-server",
}

const (
	self          = "/proc/self/exe"
	idBytes       = 12
	partialSuffix = ".partial"
)

//go:embed helpers
var helpers embed.FS

// ID names the running executable by its content. The Go linker has already
// hashed that into the build id, which saves reading 200 MB.
func ID() (string, error) { return IDOf(self) }

// IDOf is ID for any executable.
func IDOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content := io.Reader(file)
	if program, err := elf.NewFile(file); err == nil {
		if note := program.Section(".note.go.buildid"); note != nil {
			content = note.Open()
		}
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)[:idBytes]), nil
}

// IsID reports whether a folder's name is one that Install could have made.
func IsID(name string) bool {
	id, err := hex.DecodeString(strings.TrimSuffix(name, partialSuffix))
	return err == nil && len(id) == idBytes
}

// CheckHelpers fails in an executable that was built without make.
func CheckHelpers() error {
	if _, err := fs.Stat(helpers, "helpers/"+Init+".zst"); err != nil {
		return errors.New("this executable was built without runc and the other helpers")
	}
	return nil
}

// Install fills dir, unless it exists. The folder appears only when it is
// complete. The caller excludes other installers.
func Install(dir string) error { return install(dir, copySelf) }

// InstallLinked is Install for an executable that nobody will write to, such as an upload. It saves the copy.
func InstallLinked(dir string) error { return install(dir, linkSelf) }

func install(dir string, placeSelf func(path string) error) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	partial := dir + partialSuffix
	if err := disk.RemoveTree(partial); err != nil {
		return err
	}
	if err := disk.MakeFolder(partial, 0o755); err != nil {
		return err
	}
	if err := fill(partial, placeSelf); err != nil {
		return errors.Join(fmt.Errorf("store the executable: %w", err), disk.RemoveTree(partial))
	}
	return disk.Rename(partial, dir)
}

func fill(dir string, placeSelf func(path string) error) error {
	// System pods run these programs as other users, whatever the caller's umask.
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	for _, name := range linkedPrograms {
		if err := os.Symlink(Executable, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	packed, err := fs.Glob(helpers, "helpers/*.zst")
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return placeSelf(filepath.Join(dir, Executable)) })
	for _, name := range packed {
		group.Go(func() error { return unpack(name, filepath.Join(dir, strings.TrimSuffix(filepath.Base(name), ".zst"))) })
	}
	return errors.Join(group.Wait(), disk.Sync(dir))
}

func linkSelf(path string) error {
	if own, err := os.Executable(); err != nil || os.Link(own, path) != nil {
		return copySelf(path) // It is on another filesystem, or has been removed.
	}
	return disk.Sync(path)
}

func copySelf(path string) error {
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeProgram(path, source)
}

func unpack(name, path string) error {
	packed, err := helpers.Open(name)
	if err != nil {
		return err
	}
	defer packed.Close()
	content, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer content.Close()
	return writeProgram(path, content)
}

func writeProgram(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(0o755), file.Sync(), file.Close())
}
