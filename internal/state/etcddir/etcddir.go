// Package etcddir keeps a note in the data folder of a replicated etcd, which says where that data belongs.
// It lies inside, so that it goes wherever the data goes.
package etcddir

import (
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Format is the version of the stored form of Note.
const Format = 1

// Note is zero for a member that has been alone so far.
type Note struct {
	FormatVersion int `json:"formatVersion"`
	// Epoch is the cluster's when the data was made.
	Epoch int `json:"epoch,omitempty"`
	// Member is etcd's ID, once that is known.
	Member uint64 `json:"member,string,omitempty"`
	// Founding is the one thing that lets a member without data begin a cluster. It is dropped once there is data.
	Founding Founding `json:"founding,omitzero"`
}

// Founding is the same for all the first members.
type Founding struct {
	// Members has the form of etcd's --initial-cluster.
	Members string `json:"members"`
	Token   string `json:"token"`
}

// FoundingOf makes the sandboxes of a new cluster its first members.
func FoundingOf(cluster *spec.Cluster) Founding {
	var members []string
	for _, node := range cluster.WithRole(spec.ControlPlane) {
		members = append(members, node.Name+"="+PeerURL(node.Address))
	}
	return Founding{Members: strings.Join(members, ","), Token: cluster.ID}
}

// PeerURL is where the other members reach a node's.
func PeerURL(node netip.Addr) string {
	return "https://" + netip.AddrPortFrom(node, nodefs.EtcdPeerPort).String()
}

// Dir is such a folder.
type Dir string

func (d Dir) noteFile() string { return filepath.Join(string(d), "raftup.json") }

// Note reads the note.
func (d Dir) Note() (Note, error) {
	note, err := disk.ReadJSON[Note](d.noteFile(), Format)
	if errors.Is(err, fs.ErrNotExist) {
		return Note{}, nil
	} else if err != nil {
		return Note{}, err
	}
	return *note, nil
}

// Save replaces the note, and makes the folder if it is missing.
func (d Dir) Save(note Note) error {
	if err := errors.Join(disk.MakeFolder(filepath.Dir(string(d)), 0o755), disk.MakeFolder(string(d), 0o700)); err != nil {
		return err
	}
	note.FormatVersion = Format
	return disk.WriteJSON(d.noteFile(), note)
}

// HasData goes by the log, as etcd does.
func (d Dir) HasData() bool {
	logs, _ := fs.Glob(os.DirFS(string(d)), "member/wal/*.wal") // The pattern is well formed.
	return len(logs) > 0
}

// SetAside moves whatever etcd has written to a folder beside this one, and returns that, or "" if there is nothing.
func (d Dir) SetAside(now time.Time) (string, error) {
	if _, err := os.Lstat(filepath.Join(string(d), "member")); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	aside := string(d) + "-until-" + now.UTC().Format("20060102-150405.000")
	return aside, disk.Rename(string(d), aside)
}
