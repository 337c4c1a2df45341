// Command raftup-runc runs runc, and first keeps read-only mounts read-only.
//
// containerd asks for "rw" on every volume that a pod has not marked readOnly,
// and runc then clears the flag that the node's own mount carries. Any pod with
// a hostPath could so write to the host's /usr, or to a folder mounted with :ro.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/userns"
	"golang.org/x/sys/unix"
)

func main() {
	fmt.Fprintln(os.Stderr, "raftup-runc:", run(os.Args[1:]))
	os.Exit(1)
}

// run returns only on failure.
func run(args []string) error {
	// The commands that make a container are those that name a bundle.
	if i := slices.Index(args, "--bundle"); i >= 0 && i+1 < len(args) {
		if err := protectBundle(filepath.Join(args[i+1], "config.json")); err != nil {
			return err
		}
	}
	if userns.RunningInUserNS() && (slices.Contains(args, "--bundle") || slices.Contains(args, "exec")) {
		if err := takeOwnKeyring(); err != nil {
			return fmt.Errorf("make a keyring: %w", err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	runc := filepath.Join(filepath.Dir(self), "runc")
	return unix.Exec(runc, append([]string{runc}, args...), os.Environ())
}

// object keeps the fields that it is not asked about as they are.
type object map[string]json.RawMessage

func protectBundle(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var config object
	var mounts []object
	if err := json.Unmarshal(data, &config); err != nil || config["mounts"] == nil {
		return err
	}
	if err := json.Unmarshal(config["mounts"], &mounts); err != nil {
		return err
	}
	changed := false
	for _, mount := range mounts {
		changed = protectMount(mount) || changed
		changed = unmapMount(mount) || changed
	}
	if !changed {
		return nil
	}
	if config["mounts"], err = json.Marshal(mounts); err != nil {
		return err
	}
	if data, err = json.Marshal(config); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// protectMount reports whether it changed the mount. It leaves a malformed one for runc to refuse.
func protectMount(mount object) bool {
	var source string
	var options []string
	var filesystem unix.Statfs_t
	if json.Unmarshal(mount["source"], &source) != nil || json.Unmarshal(mount["options"], &options) != nil {
		return false
	}
	writable := slices.Index(options, "rw")
	isBind := slices.Contains(options, "bind") || slices.Contains(options, "rbind")
	if writable < 0 || !isBind || unix.Statfs(source, &filesystem) != nil || filesystem.Flags&unix.ST_RDONLY == 0 {
		return false
	}
	options[writable] = "ro"
	mount["options"], _ = json.Marshal(options)
	return true
}
