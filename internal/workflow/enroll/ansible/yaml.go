package ansible

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"raftup.dev/raftup/internal/base/yamltree"
)

var yamlOpening = regexp.MustCompile(`^(---|%YAML|\{\s*("|$)|[^\s:\[]+ ?:(\s|$))`)

func isYAML(path, text string) bool {
	for line := range strings.Lines(text) {
		if line = tidy(line); line != "" {
			return hasYAMLName(path) || yamlOpening.MatchString(line)
		}
	}
	return false
}

func readDocument(path, text string) (*yamltree.Node, error) {
	documents, err := new(yamltree.Reader).Documents([]byte(text))
	if fault, located := errors.AsType[*yamltree.Error](err); located {
		return nil, place{path, fault.Line}.errorf("%s", fault.Problem)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	switch len(documents) {
	case 0:
		return new(yamltree.Node), nil
	case 1:
		return documents[0], nil
	}
	return nil, place{path, documents[1].Line}.errorf("a second document begins here, and Ansible takes one: join them")
}

// fields also takes an empty value.
func fields(node *yamltree.Node, path, example string) ([]*yamltree.Node, error) {
	if node.Kind != 0 && node.Kind != yaml.MappingNode {
		return nil, place{path, node.Line}.errorf("this must be a mapping, with entries such as `%s`", example)
	}
	return node.Children, nil
}

func (inv *inventory) parseYAML(text string) error {
	document, err := readDocument(inv.path, text)
	if err != nil {
		return err
	}
	for _, field := range document.Children {
		if field.Key == "plugin" && field.Kind == yaml.ScalarNode {
			return place{inv.path, field.Line}.errorf("this sets up a plugin of Ansible's: give raftup the output of `ansible-inventory --list --yaml`")
		}
	}
	return inv.addGroups(document, nil)
}

// addGroups takes a nil parent at the top.
func (inv *inventory) addGroups(node *yamltree.Node, parent *group) error {
	entries, err := inv.named(node, "GROUP:")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		g := inv.group(entry.Key, place{inv.path, entry.Line})
		if g.defined = true; parent != nil {
			g.parents = append(g.parents, parent)
		}
		sections, err := fields(entry, inv.path, "hosts:")
		if err != nil {
			return err
		}
		for _, section := range sections {
			if err := inv.addSection(g, section); err != nil {
				return err
			}
		}
	}
	return nil
}

// named also takes a lone name for a mapping with that key, as Ansible does.
func (inv *inventory) named(node *yamltree.Node, example string) ([]*yamltree.Node, error) {
	if node.Kind == yaml.ScalarNode && node.Text != "" && !strings.Contains(node.Text, " ") {
		return []*yamltree.Node{{Key: node.Text, Line: node.Line}}, nil
	}
	return fields(node, inv.path, example)
}

func (inv *inventory) addSection(g *group, section *yamltree.Node) error {
	switch section.Key {
	case "vars":
		return setVariables(g.vars, section, inv.path)
	case "children":
		return inv.addGroups(section, g)
	case "hosts":
		entries, err := inv.named(section, "HOST:")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			vars := variables{}
			if err := setVariables(vars, entry, inv.path); err != nil {
				return err
			}
			if err := inv.addHosts(g, entry.Key, vars, place{inv.path, entry.Line}); err != nil {
				return err
			}
		}
		return nil
	}
	return place{inv.path, section.Line}.errorf("the group %s has %q, and a group takes only hosts, vars and children: check the indentation", g.name, section.Key)
}

func setVariables(into variables, node *yamltree.Node, path string) error {
	entries, err := fields(node, path, "ansible_user: admin")
	for _, entry := range entries {
		into.set(entry.Key, value{text: strings.TrimSpace(entry.Text), at: place{path, entry.Line}, nested: entry.Kind == yaml.MappingNode || entry.Kind == yaml.SequenceNode})
	}
	return err
}
