// Package released keeps a change from breaking what users' scripts and stored files rely on.
//
// Each list in a package's testdata/released only grows. A line that the code no
// longer gives is a break, and a new line is a promise that `make released` records.
package released

import (
	"cmp"
	"encoding"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// recordVariable makes the tests add new lines to their lists.
const recordVariable = "RAFTUP_RECORD_RELEASED"

// Lines compares what the code offers with the named list.
func Lines(t *testing.T, name string, offered []string) {
	t.Helper()
	path := filepath.Join("testdata", "released", name+".txt")
	stored, _ := os.ReadFile(path) // Without it, every line is new.
	promised := strings.FieldsFunc(string(stored), func(r rune) bool { return r == '\n' })
	if gone := without(promised, offered); len(gone) > 0 {
		t.Errorf("%s promises what is gone:\n%s", path, strings.Join(gone, "\n"))
	}
	added := without(offered, promised)
	switch {
	case len(added) == 0:
	case os.Getenv(recordVariable) == "":
		t.Errorf("%s lacks these lines, which `make released` adds:\n%s", path, strings.Join(added, "\n"))
	default:
		lines := slices.Compact(slices.Sorted(slices.Values(append(promised, added...))))
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// Fields lists the path and kind of each value in the JSON of a T.
func Fields[T any](name string) []string { return fields(name+" ", reflect.TypeFor[T](), nil) }

func fields(path string, of reflect.Type, within []reflect.Type) (lines []string) {
	if of.Kind() == reflect.Pointer {
		return fields(path, of.Elem(), within)
	}
	switch kind := of.Kind(); {
	case strings.HasPrefix(of.PkgPath(), "k8s.io/") && kind == reflect.Struct: // Upstream keeps its own.
		return []string{path + " " + of.Name()}
	case encodesItself(of) || slices.Contains(within, of):
		return []string{path + " value"}
	case kind == reflect.Slice || kind == reflect.Array:
		return fields(path+"[]", of.Elem(), within)
	case kind == reflect.Map:
		return fields(path+".*", of.Elem(), within)
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	for field := range of.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			lines = append(lines, fields(path, field.Type, append(within, of))...)
		case name != "-" && field.IsExported():
			lines = append(lines, fields(path+"."+cmp.Or(name, field.Name), field.Type, append(within, of))...)
		}
	}
	return lines
}

func encodesItself(of reflect.Type) bool {
	pointer := reflect.PointerTo(of)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
