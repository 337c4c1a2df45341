package ansible

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"raftup.dev/raftup/internal/base/textfile"
)

// readBeside reads a group's or a host's file, or folder of files, in group_vars or host_vars.
func (inv *inventory) readBeside(folder, name string) (variables, error) {
	base := filepath.Join(filepath.Dir(inv.path), folder, name)
	if vars, known := inv.beside[base]; known || strings.Contains(name, "/") || strings.HasPrefix(name, ".") {
		return vars, nil
	}
	vars := variables{}
	inv.beside[base] = vars
	for _, extension := range []string{"", ".yml", ".yaml", ".json"} {
		if info, err := os.Stat(base + extension); err == nil && info.IsDir() {
			return vars, inv.readFolder(base+extension, vars)
		} else if err == nil {
			return vars, inv.readVariables(base+extension, vars)
		}
	}
	return vars, nil
}

func (inv *inventory) readFolder(dir string, into variables) error {
	// The slash follows a folder that is a link.
	return filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		skipped := strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(path, "~")
		switch {
		case entry.IsDir() && skipped:
			return fs.SkipDir
		case entry.IsDir() || skipped || filepath.Ext(path) != "" && !hasYAMLName(path):
			return nil
		}
		return inv.readVariables(path, into)
	})
}

func (inv *inventory) readVariables(path string, into variables) error {
	text, err := textfile.Read(path, textfile.MiB)
	if err != nil {
		return err
	}
	// Such a file mostly holds passwords, which raftup does not read anyway.
	if strings.HasPrefix(string(text), vaultHeader) {
		inv.warnOnce(path + " is encrypted with Ansible Vault, so any address, user, port or key in it is not used")
		return nil
	}
	document, err := readDocument(path, string(text))
	if err != nil {
		return err
	}
	return setVariables(into, document, path)
}
