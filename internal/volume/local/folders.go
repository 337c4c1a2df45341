package local

import "raftup.dev/raftup/internal/volume/store"

// DataFolders names what, in a node's state folder, holds volumes and their records.
func DataFolders() []string { return []string{volumesFolder, store.Folder} }

// AdministratorsFiles names what, in a node's state folder, its administrator writes.
func AdministratorsFiles() []string { return []string{pluginsFolder, allowedFile} }
