package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/userns"
)

// Default is root's state folder, unless Variable names another.
const (
	Default  = "/var/lib/raftup"
	Variable = "RAFTUP_HOME"
)

// Places are the state folders of whoever typed the command.
type Places struct {
	// Own is where this process makes clusters.
	Own Home
	// All begins with the one that counts most. It has the user's folder and root's, unless Variable names one.
	All []Home
}

// FromEnvironment finds the state folders.
func FromEnvironment() (Places, error) {
	if chosen := os.Getenv(Variable); chosen != "" {
		path, err := filepath.Abs(chosen)
		if err != nil {
			return Places{}, fmt.Errorf("resolve %s: %w", Variable, err)
		}
		return Places{Own: Home(path), All: []Home{Home(path)}}, nil
	}
	places := Places{Own: Default, All: []Home{Default}}
	user := caller.Current()
	if user.UID == 0 {
		return places, nil
	}
	data := user.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(data) {
		data = filepath.Join(user.Home, ".local", "share")
	}
	users := Home(filepath.Join(data, "raftup"))
	if filepath.IsAbs(data) {
		places.All = []Home{users, Default}
	} else if userns.Unprivileged() {
		return Places{}, fmt.Errorf("cannot find your home folder: set HOME or %s", Variable)
	}
	if userns.Unprivileged() {
		places.Own = users
	}
	return places, nil
}

// Find returns the folder of the cluster that a name means, which need not exist.
func (p Places) Find(name string) Cluster {
	for _, place := range p.All {
		if cluster := place.Cluster(name); exists(cluster.Dir) {
			return cluster
		}
	}
	return p.Own.Cluster(name)
}

// CheckFree fails if the name means a cluster in another folder than Own.
func (p Places) CheckFree(name string) error {
	for _, place := range p.All {
		if place == p.Own || !exists(place.Cluster(name).Dir) {
			continue
		}
		if place == Default {
			return fmt.Errorf("a cluster named %[1]q exists already, made with sudo: choose another --name, or remove it with `sudo raftup delete --name %[1]s`", name)
		}
		return fmt.Errorf("you have a cluster named %[1]q already, made without sudo: choose another --name, or remove it with `raftup delete --name %[1]s`", name)
	}
	return nil
}

// Elsewhere returns the caller's other folder, if that holds clusters.
func (p Places) Elsewhere() (other Home, found bool) {
	for _, place := range p.All {
		// Users may not list root's folder, but each cluster adds a link to it. Btrfs counts none.
		var info syscall.Stat_t
		if clusters, _ := place.Clusters(); place != p.Own && (len(clusters) > 0 || syscall.Stat(place.clustersDir(), &info) == nil && info.Nlink > 2) {
			return place, true
		}
	}
	return "", false
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// RequireOwn fails if the cluster is another user's than this process's.
func (c Cluster) RequireOwn() error {
	if exists(c.Dir) {
		return requireOwn(c.Dir, fmt.Sprintf("cluster %q", c.Name))
	}
	if userns.Unprivileged() {
		return c.Home.RequireOwn() // Another user's folder hides what it holds.
	}
	return nil
}

// RequireOwn fails if the folder holds another user's clusters than this process's.
func (h Home) RequireOwn() error {
	path := h.clustersDir()
	// The folder that closes the way tells whose it is.
	for _, err := os.Lstat(path); os.IsPermission(err); _, err = os.Lstat(path) {
		path = filepath.Dir(path)
	}
	return requireOwn(path, "the state folder "+string(h))
}

// requireOwn keeps root out too, since the ids of a user's files mean something else to it.
func requireOwn(path, what string) error {
	var info syscall.Stat_t
	if syscall.Stat(path, &info) != nil || int(info.Uid) == os.Geteuid() {
		return nil
	}
	switch owner := int(info.Uid); owner {
	case 0:
		return fmt.Errorf("%s was made as root: add sudo to the command", what)
	case caller.Current().UID:
		return fmt.Errorf("%s was made without root: drop sudo from the command", what)
	default:
		return fmt.Errorf("%s belongs to user %s: run the command as that user", what, cmp.Or(caller.Lookup(owner, int(info.Gid)).Name, fmt.Sprint(owner)))
	}
}
