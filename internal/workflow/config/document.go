package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits that keep a file, however it nests its aliases, quick to read.
const (
	maxValues = 100_000
	maxDepth  = 32
	maxText   = 4 << 20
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
	var documents []value
	builder := treeBuilder{offset: origin.line, extent: &r.read}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(origin, text, err)
		}
		origin.line = builder.offset + node.Content[0].Line
		document, err := builder.build(origin, node.Content[0], 0)
		if err != nil {
			return nil, err
		}
		if !document.isEmpty() {
			documents = append(documents, document)
		}
		origin.line = builder.offset
	}
}

func syntaxError(origin value, text []byte, err error) error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	// The parser stumbles up to a line before or after the cause.
	for i, content := range strings.Split(string(text), "\n") {
		if advice := pasteAdvice(content); advice != "" && i+1 >= line-1 && i+1 <= line+1 {
			line, message = i+1, advice
			break
		}
	}
	origin.line += line
	return origin.errorf("not valid YAML: %s", message)
}

// pasteAdvice names what editors and web pages leave in a line, often invisibly.
func pasteAdvice(line string) string {
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "indent with spaces, not tabs"
	case strings.ContainsRune(line, '\u00A0'):
		return "replace the no-break space with a plain one"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence"
	}
	return ""
}

// extent counts what a file holds, with its aliases spelled out and the documents inside its strings.
type extent struct{ values, text int }

type treeBuilder struct {
	offset int
	*extent
}

func (b *treeBuilder) build(v value, node *yaml.Node, depth int) (value, error) {
	b.values, b.text = b.values+1, b.text+len(v.key)+len(node.Value)
	if b.values > maxValues || b.text > maxText || depth > maxDepth {
		v.path = ""
		return v, v.errorf("the file exceeds the limit of %d values, %d MiB or %d levels, counting aliases", maxValues, maxText>>20, maxDepth)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return b.build(v, node.Alias, depth+1)
	case yaml.MappingNode:
		return b.buildMapping(v, node, depth)
	case yaml.SequenceNode:
		v.kind = node.Kind
		for i, item := range node.Content {
			child, err := b.build(value{file: v.file, line: b.offset + item.Line, path: fmt.Sprintf("%s[%d]", v.path, i)}, item, depth+1)
			if err != nil {
				return v, err
			}
			v.children = append(v.children, child)
		}
	default:
		if node.ShortTag() != "!!null" {
			v.kind, v.text = node.Kind, node.Value
		}
	}
	return v, nil
}

func (b *treeBuilder) buildMapping(v value, node *yaml.Node, depth int) (value, error) {
	const maxKeyLength = 512
	v.kind = yaml.MappingNode
	lines := map[string]int{}
	var merged []value
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		child := v.child(key.Value, b.offset+key.Line)
		isMerge := key.ShortTag() == "!!merge"
		if key.Kind != yaml.ScalarNode || len(key.Value) > maxKeyLength {
			child.path = v.path
			return v, child.errorf("a key must be plain text of up to %d bytes (is this an unfilled template?)", maxKeyLength)
		} else if isMerge {
			child.path = v.path
		} else if first, found := lines[child.key]; found {
			return v, child.errorf("already set on line %d", first)
		}
		child, err := b.build(child, node.Content[i+1], depth+1)
		switch {
		case err != nil:
			return v, err
		case isMerge && child.kind == yaml.SequenceNode:
			merged = append(merged, child.children...)
		case isMerge:
			merged = append(merged, child)
		default:
			lines[child.key] = child.line
			v.children = append(v.children, child)
		}
	}
	for _, mapping := range merged {
		if mapping.kind != yaml.MappingNode {
			return v, mapping.errorf("<< merges only mappings")
		}
		for _, child := range mapping.children {
			if _, found := lines[child.key]; !found {
				lines[child.key] = child.line
				v.children = append(v.children, child)
			}
		}
	}
	return v, nil
}
