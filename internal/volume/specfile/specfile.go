// Package specfile reads a volume's description from a file: a HostVolume in
// YAML or JSON, or a Nomad host volume specification in HCL or JSON.
package specfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/textfile"
)

const (
	maxBytes   = 256 << 10
	maxDepth   = 32
	noComments = "JSON cannot have a comment: remove it"
)

// lineError is a fault at a line of the file.
type lineError struct {
	line  int
	cause error
}

func (e *lineError) Error() string { return e.cause.Error() }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line: line, cause: fmt.Errorf(format, args...)}
}

// lines maps a field's path in a v1 HostVolume to where the file sets it.
type lines map[string]int

// find falls back on the nearest enclosing field.
func (l lines) find(path string) int {
	for l[path] == 0 {
		cut := strings.LastIndexAny(path, ".[")
		if cut < 0 {
			return 1
		}
		path = path[:cut]
	}
	return l[path]
}

// Read reads and checks a file. The name "-" stands for stdin. A fault is reported with its file and line.
func Read(path string, stdin io.Reader) (*v1.HostVolume, error) {
	var text []byte
	var err error
	if path == "-" {
		path = "standard input"
		text, err = textfile.ReadFrom(stdin, path, maxBytes)
	} else {
		text, err = textfile.Read(path, maxBytes)
	}
	if err != nil {
		return nil, err
	}
	hv, err := parse(text)
	if located, found := errors.AsType[*lineError](err); found {
		return nil, fmt.Errorf("%s:%d: %w", path, located.line, located.cause)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hv, nil
}

// parse goes by the content, since a pipe has no extension.
func parse(text []byte) (*v1.HostVolume, error) {
	trimmed := bytes.TrimSpace(text)
	var keys map[string]json.RawMessage
	read := readNomadHCL
	switch {
	case len(trimmed) == 0:
		return nil, errors.New("the file is empty: `raftup volume init` writes an example")
	case regexp.MustCompile(`^((#|//).*\n\s*|/\*(?s:.*?)\*/\s*)+\{\s*"`).Match(trimmed):
		return nil, errorAt(1+bytes.Count(text[:bytes.Index(text, trimmed)], []byte("\n")), noComments)
	case trimmed[0] == '{' || trimmed[0] == '[':
		err := json.Unmarshal(text, &keys)
		if syntax, found := errors.AsType[*json.SyntaxError](err); found {
			before, rest := text[:max(syntax.Offset-1, 0)], text[max(syntax.Offset-1, 0):]
			line := 1 + bytes.Count(before, []byte("\n"))
			if regexp.MustCompile(`^(#|//|/\*)`).Match(rest) {
				return nil, errorAt(line, noComments)
			}
			return nil, errorAt(line, "bad JSON: %w", err)
		} else if err != nil {
			return nil, errorAt(1, "the file must hold one volume, not a list")
		}
		if read = readNomadJSON; keys["apiVersion"] != nil || keys["kind"] != nil {
			read = readManifest
		}
	case regexp.MustCompile(`(?m)^\s*["']?(apiVersion|kind|metadata|spec)["']?\s*:`).Match(text):
		read = readManifest
	}
	hv, where, err := read(text)
	if err != nil {
		return nil, err
	}
	if fault := check(hv); fault != nil {
		return nil, &lineError{line: where.find(fault.path), cause: fault.cause}
	}
	return hv, nil
}
