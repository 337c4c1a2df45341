// Package yamltree reads users' YAML into values that know their lines. The library expands aliases and merge keys.
package yamltree

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Limits that keep a file quick to read. What an alias stands for counts each time.
const (
	MaxDepth  = 32
	maxValues = 100_000
	maxText   = 4 << 20
	// maxKeys is for one mapping, whose keys the library compares in pairs.
	maxKeys      = 2000
	maxKeyLength = 512
)

// Node is a value as it was written, so 0750 and no stay text. One that is null has no Kind.
type Node struct {
	Kind yaml.Kind
	// Key is set on the children of a mapping, and Line is then the key's.
	Key      string
	Line     int
	Text     string
	Children []*Node
}

// Reader counts all that it has read towards one limit, so documents inside a file's strings count too.
type Reader struct{ values, text int }

// Documents returns those that are not empty. Its error is an *Error.
func (r *Reader) Documents(text []byte) (documents []*Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var written yaml.Node
		if err := decoder.Decode(&written); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(text, err)
		}
		if err := checkKeys(&written); err != nil {
			return nil, err
		}
		var document *Node
		if err := written.Decode(&document); err != nil {
			return nil, aliasError(written.Content[0].Line, err)
		} else if document == nil {
			continue
		} else if !r.count(document, 0) {
			return nil, limitError(document.Line)
		}
		documents = append(documents, document)
	}
}

func (r *Reader) count(node *Node, depth int) (fits bool) {
	r.values, r.text = r.values+1, r.text+len(node.Key)+len(node.Text)
	return r.values <= maxValues && r.text <= maxText && depth <= MaxDepth &&
		!slices.ContainsFunc(node.Children, func(child *Node) bool { return !r.count(child, depth+1) })
}

// UnmarshalYAML has the library's older form, in which one decoder watches over all of a document's aliases.
func (n *Node) UnmarshalYAML(decode func(any) error) error {
	var own source
	if err := decode(&own); err != nil {
		return err
	}
	n.Kind, n.Line, n.Text = own.node.Kind, own.node.Line, own.node.Value
	switch n.Kind {
	case yaml.SequenceNode:
		err := decode(&n.Children)
		for i, item := range n.Children {
			n.Children[i] = cmp.Or(item, new(Node))
			n.Children[i].Line = own.node.Content[i].Line
		}
		return err
	case yaml.MappingNode:
		var fields map[string]*Node
		err := decode(&fields)
		n.Children = inOrder(fields, own.node)
		return err
	}
	return nil
}

// source is the node that is being decoded, with any alias followed.
type source struct{ node *yaml.Node }

func (s *source) UnmarshalYAML(node *yaml.Node) error {
	s.node = node
	return nil
}

// inOrder lists a mapping's own keys as they were written, and then those that << brought in.
func inOrder(fields map[string]*Node, mapping *yaml.Node) (children []*Node) {
	take := func(key string, line int) {
		if field, found := fields[key]; found {
			field = cmp.Or(field, new(Node))
			field.Key, field.Line = key, cmp.Or(line, field.Line, mapping.Line)
			children = append(children, field)
			delete(fields, key)
		}
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		take(pair[0].Value, pair[0].Line)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		take(key, 0)
	}
	return children
}

// joinMerges makes one list of a mapping's << keys, which people repeat and the library takes only once.
func joinMerges(mapping *yaml.Node) {
	var others, merge []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].ShortTag() != "!!merge" {
			others = append(others, pair...)
			continue
		} else if merge == nil {
			merge = []*yaml.Node{pair[0], {Kind: yaml.SequenceNode}}
		}
		if pair[1].Kind == yaml.SequenceNode {
			merge[1].Content = append(merge[1].Content, pair[1].Content...)
		} else {
			merge[1].Content = append(merge[1].Content, pair[1])
		}
	}
	mapping.Content = append(others, merge...)
}
