package plugin

import "strings"

// Folders are where a node's plugins keep data.
type Folders struct {
	// Volumes is the node's volume folder.
	Volumes string
	// Plain gets the volumes of the mkdir plugin. It is Volumes, unless the user has given the node a host folder for them.
	Plain string
	// Shared is the folder that all sandboxes have. A machine has none.
	Shared string
	// LeftFree is how many bytes of the volume folder's disk no volume may reserve.
	LeftFree int64
}

// Reserved reports whether a name in one of the Folders is set aside for a
// volume. An ID is random, so nothing can have had such a name before.
func Reserved(name, id string) bool {
	rest, found := strings.CutPrefix(name, id)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '_')
}
