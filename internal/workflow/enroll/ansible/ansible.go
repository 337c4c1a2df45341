// Package ansible reads from Ansible's INI and YAML inventories which hosts there are, and how SSH reaches them.
package ansible

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Host is how one machine is reached. All but Name and Address may be empty.
type Host struct {
	Name, Address string
	User          string
	Port          uint16
	// KeyFile is as it was written.
	KeyFile string
}

// Recognize reports whether a file has what only Ansible's inventories do.
func Recognize(path, text string) bool {
	return isYAML(path, text) || isINI(path, text) || strings.HasPrefix(text, vaultHeader)
}

// Read returns the hosts that limit picks, or all if it is empty, in the order of the file.
// It also reads group_vars and host_vars beside path.
func Read(path, text string, limit []string, warnf func(format string, args ...any)) ([]Host, error) {
	inv := newInventory(path, warnf)
	parse := inv.parseINI
	if strings.HasPrefix(text, vaultHeader) {
		return nil, fmt.Errorf("%s is encrypted with Ansible Vault, which raftup cannot open: give it a copy from `ansible-vault view`", path)
	} else if isYAML(path, text) {
		parse = inv.parseYAML
	}
	if err := parse(text); err != nil {
		return nil, err
	}
	if err := inv.link(); err != nil {
		return nil, err
	}
	picked, err := inv.pick(limit)
	if err != nil {
		return nil, fmt.Errorf("%s: --limit: %w", path, err)
	}
	hosts := make([]Host, len(picked))
	for i, member := range picked {
		if hosts[i], err = inv.resolve(member); err != nil {
			return nil, err
		}
	}
	return hosts, nil
}

func hasYAMLName(path string) bool {
	return slices.Contains([]string{".yml", ".yaml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// place is a line of a file.
type place struct {
	path string
	line int
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", p.path, p.line, fmt.Errorf(format, args...))
}
