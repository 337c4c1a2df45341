package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/made"
)

// parseRoot returns the owner and mode of a new volume's top folder.
func parseRoot(parameters map[string]string, defaultMode uint32) (made.Owner, error) {
	parsed := made.Owner{Mode: defaultMode, UID: -1, GID: -1}
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		value := parameters[key]
		switch key {
		case "mode":
			mode, err := strconv.ParseUint(value, 8, 12)
			if err != nil {
				return made.Owner{}, fmt.Errorf("parameter mode is %q: write it in octal, like 0750", value)
			}
			parsed.Mode = uint32(mode)
		case "uid", "gid":
			id, err := strconv.ParseUint(value, 10, 31)
			if err != nil {
				return made.Owner{}, fmt.Errorf("parameter %s is %q: write it as a number, like 1000", key, value)
			}
			if key == "uid" {
				parsed.UID = int(id)
			} else {
				parsed.GID = int(id)
			}
		default:
			return made.Owner{}, fmt.Errorf("unknown parameter %q: this plugin takes mode, uid and gid", key)
		}
	}
	return parsed, nil
}

// CheckParameters refuses parameters that a built-in plugin would. It accepts any for other plugins.
func CheckParameters(plugin string, parameters map[string]string) error {
	if !volume.BuiltIn(plugin) {
		return nil
	}
	_, err := parseRoot(parameters, 0)
	return err
}
