package yamltree

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Error is a fault at a line.
type Error struct {
	Line    int
	Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Problem) }

func limitError(line int) error {
	return &Error{line, fmt.Sprintf("the file exceeds the limit of %d values, %d MiB or %d levels, counting aliases", maxValues, maxText>>20, MaxDepth)}
}

// aliasError is for a document whose keys are in order, so only its aliases and merges can be at fault.
func aliasError(line int, cause error) error {
	return &Error{line, fmt.Sprintf("an alias or << is wrong, or the file exceeds the limit, counting aliases (%v)", cause)}
}

// checkKeys looks at a document as it was written, before the library does.
func checkKeys(node *yaml.Node) error {
	if node.Kind == yaml.MappingNode {
		joinMerges(node)
		lines := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			switch key := pair[0]; {
			case key.Kind != yaml.ScalarNode || key.ShortTag() == "!!null" || len(key.Value) > maxKeyLength:
				return &Error{key.Line, fmt.Sprintf("a key must be plain text of up to %d bytes (is this an unfilled template?)", maxKeyLength)}
			case lines[key.Value] != 0:
				return &Error{key.Line, fmt.Sprintf("%q is already set on line %d", key.Value, lines[key.Value])}
			case len(lines) == maxKeys:
				return &Error{key.Line, fmt.Sprintf("a mapping exceeds the limit of %d keys", maxKeys)}
			default:
				lines[key.Value] = key.Line
			}
		}
	}
	for _, child := range node.Content {
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

// syntaxError takes the line from the message, since the library's error has nothing else.
func syntaxError(text []byte, cause error) error {
	message, line := strings.TrimPrefix(cause.Error(), "yaml: "), 1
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
	return &Error{line, "not valid YAML: " + message}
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
