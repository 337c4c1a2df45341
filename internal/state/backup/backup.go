// Package backup keeps a cluster's objects, keys and settings in one ZIP file. It holds no data of volumes or images.
package backup

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	formatVersion = 1
	manifestName  = "backup.json"
	databaseName  = "etcd.db"

	maxManifestSize = 16 << 20
	// maxDatabaseSize is twice what etcd's makers advise.
	maxDatabaseSize = 16 << 30
)

// Paths in a cluster's folder. They are part of the format, so they do not follow package home.
const (
	authorityDir = "authority"
	// AuthorityFile tells one cluster from another.
	AuthorityFile = authorityDir + "/ca.crt"
	// CatalogFile lists the loaded images.
	CatalogFile = "images/catalog.json"
)

var otherFiles = []string{"tunnel-key.json", CatalogFile}

// Manifest is all of a backup but its database.
type Manifest struct {
	FormatVersion int            `json:"formatVersion"`
	Created       time.Time      `json:"created"`
	Cluster       spec.Cluster   `json:"cluster"`
	Machines      []spec.Machine `json:"machines,omitempty"`
	// Files are by their path in the cluster's folder.
	Files map[string][]byte `json:"files"`
}

// Backup is a file whose every byte has been checked.
type Backup struct {
	Manifest
	archive *zip.Reader
	whole   *io.SectionReader
}

// Open checks a file, which has to stay open for as long as the Backup is used.
func Open(file *os.File) (*Backup, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	b := &Backup{whole: io.NewSectionReader(file, 0, info.Size())}
	if b.archive, err = zip.NewReader(file, info.Size()); err != nil {
		return nil, errors.New("it is cut short, or not from `raftup backup save`")
	}
	if err := b.readManifest(); err != nil {
		return nil, err
	}
	if err := b.CopyDatabase(io.Discard); err != nil {
		return nil, fmt.Errorf("its database is damaged: %w", err)
	}
	return b, nil
}

// Whole reads the file from its start.
func (b *Backup) Whole() io.Reader { return io.NewSectionReader(b.whole.Outer()) }

func (b *Backup) open(name string, limit int64) (fs.File, int64, error) {
	part, err := b.archive.Open(name)
	if err != nil {
		return nil, 0, fmt.Errorf("it has no %s, and so is not from `raftup backup save`", name)
	}
	// The reader fails if there is more than this says.
	info, err := part.Stat()
	if err != nil || info.Size() < 0 || info.Size() > limit {
		return nil, 0, errors.Join(fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20), part.Close())
	}
	return part, info.Size(), nil
}

func (b *Backup) readManifest() error {
	part, _, err := b.open(manifestName, maxManifestSize)
	if err != nil {
		return err
	}
	defer part.Close()
	text, err := io.ReadAll(part)
	if err == nil {
		err = json.Unmarshal(text, &b.Manifest)
	}
	switch {
	case b.FormatVersion > formatVersion:
		return &disk.NewerFormatError{Path: "it", Found: b.FormatVersion, Newest: formatVersion}
	case b.Cluster.FormatVersion > spec.FormatVersion:
		return &disk.NewerFormatError{Path: "its cluster", Found: b.Cluster.FormatVersion, Newest: spec.FormatVersion}
	case err == nil:
		err = cmp.Or(b.Cluster.Validate(), b.checkFiles())
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", manifestName, err)
	}
	b.Cluster.Machines = b.Machines
	return nil
}

func (b *Backup) checkFiles() error {
	for name := range b.Files {
		if !fs.ValidPath(name) || path.Dir(name) != authorityDir && !slices.Contains(otherFiles, name) {
			return fmt.Errorf("%q is not part of a cluster", name)
		}
	}
	if len(b.Files[AuthorityFile]) == 0 || b.Cluster.ID == "" {
		return errors.New("it lacks the cluster's keys")
	}
	return nil
}

// CopyDatabase writes etcd's snapshot, and fails unless it matches the SHA-256 that it ends with.
func (b *Backup) CopyDatabase(to io.Writer) error {
	part, size, err := b.open(databaseName, maxDatabaseSize)
	if err != nil {
		return err
	}
	defer part.Close()
	content, hash := io.TeeReader(part, to), sha256.New()
	if _, err := io.CopyN(hash, content, size-sha256.Size); err != nil {
		return err
	}
	if sum, err := io.ReadAll(content); err != nil {
		return err
	} else if !bytes.Equal(sum, hash.Sum(nil)) {
		return errors.New("it does not match its checksum")
	}
	return nil
}
