package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"raftup.dev/raftup/internal/base/yamltree"
)

// value is a part of a YAML file that knows its place there. Aliases and
// merge keys are already resolved. One that the file lacks is empty, and has
// its parent's line.
type value struct {
	file string
	line int
	// path leads here from the top, as in nodes[1].role.
	path string
	// key is set on the children of a mapping.
	key      string
	kind     yaml.Kind
	text     string
	children []value
}

func (v value) isEmpty() bool { return v.kind == 0 }

// get descends through mappings.
func (v value) get(keys ...string) value {
next:
	for _, key := range keys {
		for _, child := range v.children {
			if child.key == key {
				v = child
				continue next
			}
		}
		v = v.child(key, v.line)
	}
	return v
}

func (v value) child(key string, line int) value {
	// The path is printed, and a key can hold anything.
	quoted := strconv.Quote(key)
	path := strings.TrimPrefix(v.path+"."+quoted[1:len(quoted)-1], ".")
	return value{file: v.file, line: line, path: path, key: key}
}

func (v value) errorf(format string, args ...any) error {
	place := fmt.Sprintf("%s:%d", v.file, v.line)
	if v.path != "" {
		place += ": " + v.path
	}
	return fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))
}

// parseDocuments returns the documents that are not empty. The text starts
// after the line of origin, which is 0 for a whole file.
func (r *Request) parseDocuments(origin value, text []byte) ([]value, error) {
	parsed, err := r.read.Documents(text)
	if fault, found := errors.AsType[*yamltree.Error](err); found {
		origin.line += fault.Line
		return nil, origin.errorf("%s", fault.Problem)
	}
	var documents []value
	for _, document := range parsed {
		root := origin
		root.line += document.Line
		documents = append(documents, root.filled(document, origin.line))
	}
	return documents, err
}

// filled gives v the content of a node, whose lines count from offset.
func (v value) filled(node *yamltree.Node, offset int) value {
	v.kind, v.text = node.Kind, node.Text
	for i, item := range node.Children {
		child := value{file: v.file, line: offset + item.Line, path: fmt.Sprintf("%s[%d]", v.path, i)}
		if node.Kind == yaml.MappingNode {
			child = v.child(item.Key, child.line)
		}
		v.children = append(v.children, child.filled(item, offset))
	}
	return v
}
