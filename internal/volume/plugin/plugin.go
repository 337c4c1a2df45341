// Package plugin makes and deletes the storage behind volumes.
package plugin

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"raftup.dev/raftup/internal/volume/made"
)

// Plugin makes one kind of storage. Both methods can be run again after a
// crash, and never run at the same time for one volume.
type Plugin interface {
	// Create makes a volume, once the leftovers of earlier attempts are gone. For
	// one that has a Path, it restores it after a restart or applies new settings.
	Create(ctx context.Context, volume Volume) (Storage, error)
	// Delete removes what Create made. data is the proof that this is raftup's to erase.
	Delete(ctx context.Context, volume Volume, data made.Data) error
}

// Volume is what a plugin is told.
type Volume struct {
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Claim     string `json:"claim"`
	Node      string `json:"node"`
	Pool      string `json:"pool"`
	Block     bool   `json:"block,omitempty"`
	// Dir is the administrator's folder that was chosen for the volume, or empty for the node's own.
	Dir string `json:"dir,omitempty"`
	Settings
	// Storage is what Create last returned.
	Storage
}

// Settings are the part of a volume that can change.
type Settings struct {
	MinBytes   int64             `json:"minBytes,omitempty"`
	MaxBytes   int64             `json:"maxBytes,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
}

// SameSettings reports whether two settings ask for the same.
func (s Settings) SameSettings(other Settings) bool {
	return s.MinBytes == other.MinBytes && s.MaxBytes == other.MaxBytes && maps.Equal(s.Parameters, other.Parameters)
}

// Requested is the size to make: the minimum, or without one the maximum.
func (s Settings) Requested() int64 { return cmp.Or(s.MinBytes, s.MaxBytes) }

// Storage is what a plugin made.
type Storage struct {
	Path string `json:"path,omitempty"`
	// Bytes is the size that is enforced, or 0 if none is.
	Bytes int64 `json:"bytes,omitempty"`
}

// ErrGrowsAtNextMount says that the kernel would not grow a mounted filesystem.
var ErrGrowsAtNextMount = errors.New("the filesystem cannot grow while it is mounted here, and will at its next mount: restart its pods")
