package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume"
)

// root is the owner and mode of a new volume's top folder.
type root struct {
	mode     uint32
	uid, gid int
}

func parseRoot(parameters map[string]string, defaultMode uint32) (root, error) {
	parsed := root{mode: defaultMode, uid: -1, gid: -1}
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		value := parameters[key]
		switch key {
		case "mode":
			mode, err := strconv.ParseUint(value, 8, 12)
			if err != nil {
				return root{}, fmt.Errorf("parameter mode is %q: write it in octal, like 0750", value)
			}
			parsed.mode = uint32(mode)
		case "uid", "gid":
			id, err := strconv.ParseUint(value, 10, 31)
			if err != nil {
				return root{}, fmt.Errorf("parameter %s is %q: write it as a number, like 1000", key, value)
			}
			if key == "uid" {
				parsed.uid = int(id)
			} else {
				parsed.gid = int(id)
			}
		default:
			return root{}, fmt.Errorf("unknown parameter %q: this plugin takes mode, uid and gid", key)
		}
	}
	return parsed, nil
}

func (r root) apply(path string) error {
	if err := unix.Chown(path, r.uid, r.gid); err != nil {
		return err
	}
	return unix.Chmod(path, r.mode)
}

// CheckParameters refuses parameters that a built-in plugin would. It accepts any for other plugins.
func CheckParameters(plugin string, parameters map[string]string) error {
	if !volume.BuiltIn(plugin) {
		return nil
	}
	_, err := parseRoot(parameters, 0)
	return err
}
