// Package filetree captures a folder exactly, and makes it again. A captured
// tree is a list of entries, and a flat folder with the content of its files.
package filetree

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
)

// Kind is a type of file, with the letter that tar or ls would show.
type Kind string

// The kinds. Sockets have none: they mean nothing without their process.
const (
	Folder      Kind = "d"
	File        Kind = "-"
	Symlink     Kind = "l"
	HardLink    Kind = "h"
	Pipe        Kind = "p"
	CharDevice  Kind = "c"
	BlockDevice Kind = "b"
)

// Entry is one name in a tree. The numbers of its fields are part of the stored format.
type Entry struct {
	// Path is relative to the tree's top. It may hold any byte but zero.
	Path string `cbor:"1,keyasint"`
	Kind Kind   `cbor:"2,keyasint"`
	// Mode holds the permissions, with the setuid, setgid and sticky bits.
	Mode       uint32      `cbor:"3,keyasint,omitempty"`
	UID        uint32      `cbor:"4,keyasint,omitempty"`
	GID        uint32      `cbor:"5,keyasint,omitempty"`
	Modified   Time        `cbor:"6,keyasint"`
	Attributes []Attribute `cbor:"7,keyasint,omitempty"`
	// Target is a symbolic link's text, or the Path of a hard link's earlier File.
	Target string `cbor:"8,keyasint,omitempty"`
	// Device is 0 in a CharDevice that is an overlay's whiteout.
	Device uint64 `cbor:"9,keyasint,omitempty"`

	Size int64 `cbor:"10,keyasint,omitempty"`
	// Extents are the parts of a File that are not holes, and Digest is the SHA-256 of their bytes.
	Extents []Extent `cbor:"11,keyasint,omitempty"`
	Digest  []byte   `cbor:"12,keyasint,omitempty"`
	// Data names the file that holds the content. It is 0 if there are no Extents.
	Data uint64 `cbor:"13,keyasint,omitempty"`
	// Shared marks content that nothing writes to, so that all its copies may be one inode.
	Shared bool `cbor:"14,keyasint,omitempty"`
}

// Time is a file's time, as the kernel keeps it.
type Time struct {
	_                    struct{} `cbor:",toarray"`
	Seconds, Nanoseconds int64
}

// Attribute is an extended attribute.
type Attribute struct {
	_     struct{} `cbor:",toarray"`
	Name  string
	Value []byte
}

// Extent is a range of bytes in a file.
type Extent struct {
	_              struct{} `cbor:",toarray"`
	Offset, Length int64
}

// dataBytes is the size without the holes.
func (e *Entry) dataBytes() (total int64) {
	for _, extent := range e.Extents {
		total += extent.Length
	}
	return total
}

// Tree is a captured folder.
type Tree struct {
	// Entries has each folder before what it holds.
	Entries []Entry
	// DataDir holds the content of the files.
	DataDir string
	// imported trees have been verified, and are restored only once, so they give their files away.
	imported bool
	// inPlace is the captured folder, if the content was left there and there is no DataDir.
	inPlace string
}

func (t *Tree) dataFile(entry *Entry) string {
	if t.inPlace != "" {
		return filepath.Join(t.inPlace, entry.Path)
	}
	return filepath.Join(t.DataDir, strconv.FormatUint(entry.Data, 10))
}

// Sizes returns how many bytes each restored copy needs for itself, and how many it shares.
func (t *Tree) Sizes() (own, shared int64) {
	for i := range t.Entries {
		if entry := &t.Entries[i]; entry.Shared {
			shared += entry.dataBytes()
		} else {
			own += entry.dataBytes()
		}
	}
	return own, shared
}

// ErrDamaged marks a tree that is not as it was captured.
var ErrDamaged = errors.New("it is cut off, damaged or altered")

// Damaged returns an ErrDamaged with its evidence.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w (%w)", ErrDamaged, fmt.Errorf(format, args...))
}
