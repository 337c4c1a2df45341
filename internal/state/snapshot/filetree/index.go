package filetree

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"
)

// Limits of a tree.
const (
	MaxEntries   = 5_000_000
	MaxIndexSize = 1 << 30
	// MaxPath leaves a quarter of the kernel's limit for the folder that the tree is in.
	MaxPath     = 3072
	maxName     = 255
	maxTarget   = 4095
	maxFileSize = 1 << 50
)

// Index encodes the entries as a CBOR sequence. Unlike JSON, that keeps names that are not UTF-8.
func (t *Tree) Index() ([]byte, error) {
	encoding, err := cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	if err != nil {
		return nil, err
	}
	var index bytes.Buffer
	encoder := encoding.NewEncoder(&index)
	for i := range t.Entries {
		if err := encoder.Encode(&t.Entries[i]); err != nil {
			return nil, err
		}
	}
	if index.Len() > MaxIndexSize {
		return nil, fmt.Errorf("the list of files is over the limit of %d MiB", MaxIndexSize>>20)
	}
	return index.Bytes(), nil
}

// Parse reads an index from anywhere. What it accepts cannot be restored to a place outside the tree.
func Parse(index []byte, dataDir string) (*Tree, error) {
	decoding, err := cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed,
		DupMapKey:          cbor.DupMapKeyEnforcedAPF,
		MaxArrayElements:   1 << 24,
	}.DecMode()
	if err != nil {
		return nil, err
	}
	tree := &Tree{DataDir: dataDir}
	for len(index) > 0 && len(tree.Entries) <= MaxEntries {
		var entry Entry
		if index, err = decoding.UnmarshalFirst(index, &entry); err != nil {
			return nil, Damaged("its list of files: %w", err)
		}
		tree.Entries = append(tree.Entries, entry)
	}
	return tree, tree.check()
}

var errTooMany = fmt.Errorf("it has more than the limit of %d files", MaxEntries)

// check makes sure that every name is new and lies in a real folder of the tree, so that no link is ever followed.
func (t *Tree) check() error {
	if len(t.Entries) > MaxEntries {
		return errTooMany
	}
	kinds := map[string]Kind{".": Folder}
	data := map[uint64]bool{}
	for i := range t.Entries {
		entry := &t.Entries[i]
		switch {
		case len(entry.Path) > MaxPath:
			return fmt.Errorf("the path %.200q... is over the limit of %d bytes", entry.Path, MaxPath)
		case !isPlain(entry.Path):
			return fmt.Errorf("the path %q leads outside its folder", entry.Path)
		case kinds[path.Dir(entry.Path)] != Folder:
			return fmt.Errorf("the path %q leads outside its folder: %q is not a folder in it", entry.Path, path.Dir(entry.Path))
		case entry.Kind == HardLink && kinds[entry.Target] != File:
			return fmt.Errorf("the hard link %q leads outside its folder, to %.200q", entry.Path, entry.Target)
		case kinds[entry.Path] != "" || data[entry.Data]:
			return Damaged("%q is listed twice", entry.Path)
		}
		if err := errors.Join(entry.checkMetadata(), entry.checkContent()); err != nil {
			return Damaged("%q has %w", entry.Path, err)
		}
		kinds[entry.Path], data[entry.Data] = entry.Kind, entry.Data != 0
	}
	return nil
}

func isPlain(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || len(part) > maxName || strings.ContainsRune(part, 0) {
			return false
		}
	}
	return true
}

func (e *Entry) checkMetadata() error {
	switch {
	case !slices.Contains([]Kind{Folder, File, Symlink, HardLink, Pipe, CharDevice, BlockDevice}, e.Kind):
		return errors.New("an unknown type")
	case e.Mode > 0o7777 || e.UID == math.MaxUint32 || e.GID == math.MaxUint32 || e.Device > math.MaxUint32:
		return errors.New("an impossible mode, owner or device")
	case e.Modified.Nanoseconds < 0 || e.Modified.Nanoseconds >= 1e9:
		return errors.New("an impossible time")
	case e.Kind == Symlink && (e.Target == "" || len(e.Target) > maxTarget || strings.ContainsRune(e.Target, 0)):
		return errors.New("an impossible target")
	}
	return nil
}

func (e *Entry) checkContent() error {
	hasData := len(e.Extents) > 0
	if e.Size < 0 || e.Size > maxFileSize || e.Kind != File && e.Size > 0 {
		return errors.New("an impossible size")
	} else if hasData != (e.Data != 0) || hasData != (len(e.Digest) == sha256.Size) {
		return errors.New("an incomplete record of its content")
	}
	var end int64
	for _, extent := range e.Extents {
		if extent.Offset < end || extent.Length <= 0 || extent.Length > e.Size-extent.Offset {
			return errors.New("impossible extents")
		}
		end = extent.Offset + extent.Length
	}
	return nil
}
