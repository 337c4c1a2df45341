package config

import (
	"encoding"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"
)

const maxErrors = 10

// decode fills a Go value by its json tags. It stands in for the YAML
// library's decoder so that every error has a line, and a typo a suggestion.
func decode[T any](v value) (T, error) {
	var result T
	problems := decodeInto(v, reflect.ValueOf(&result).Elem())
	return result, errors.Join(problems[:min(len(problems), maxErrors)]...)
}

func decodeInto(v value, target reflect.Value) []error {
	if _, isText := target.Addr().Interface().(encoding.TextUnmarshaler); isText {
		return decodeScalar(v, target)
	} else if v.isEmpty() {
		return nil
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return decodeInto(v, target.Elem())
	case reflect.Slice:
		return decodeList(v, target)
	case reflect.Map, reflect.Struct:
		if v.kind != yaml.MappingNode {
			return []error{v.errorf("expected lines of the form `key: value`")}
		} else if target.Kind() == reflect.Map {
			return decodeMap(v, target)
		}
		return decodeStruct(v, target)
	default:
		return decodeScalar(v, target)
	}
}

func decodeList(v value, target reflect.Value) (problems []error) {
	if v.kind != yaml.SequenceNode {
		return []error{v.errorf("expected a list: start each item with `- `")}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(v.children), len(v.children)))
	for i, item := range v.children {
		if item.isEmpty() {
			problems = append(problems, item.errorf("the item is empty"))
		} else {
			problems = append(problems, decodeInto(item, target.Index(i))...)
		}
	}
	return problems
}

func decodeMap(v value, target reflect.Value) (problems []error) {
	target.Set(reflect.MakeMap(target.Type()))
	for _, child := range v.children {
		element := reflect.New(target.Type().Elem()).Elem()
		if child.isEmpty() && element.Kind() == reflect.Bool {
			problems = append(problems, child.errorf("expected true or false"))
		}
		problems = append(problems, decodeInto(child, element)...)
		target.SetMapIndex(reflect.ValueOf(child.key), element)
	}
	return problems
}

func decodeStruct(v value, target reflect.Value) (problems []error) {
	fields := fieldsOf(target)
	for _, child := range v.children {
		if field, known := fields[child.key]; !known {
			problems = append(problems, misplacedKey(child, fields))
		} else if !child.isEmpty() {
			problems = append(problems, decodeInto(child, field)...)
		}
		if len(problems) >= maxErrors {
			break
		}
	}
	return problems
}

func fieldsOf(target reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	if target.Kind() != reflect.Struct {
		return fields
	}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			fields[key] = target.FieldByIndex(field.Index)
		}
	}
	return fields
}

// misplacedKey looks one level down first, since a lost indent is as common as a typo.
func misplacedKey(v value, fields map[string]reflect.Value) error {
	keys := slices.Sorted(maps.Keys(fields))
	for _, key := range keys {
		if _, found := fieldsOf(fields[key])[v.key]; found {
			return v.errorf("unknown key; did you mean %q?", key+"."+v.key)
		}
	}
	return unknownKey(v, keys)
}

func unknownKey(v value, valid []string) error {
	best, near := nearest(v.key, valid)
	if near {
		return v.errorf("unknown key; did you mean %q?", best)
	}
	return v.errorf("unknown key; the nearest is %q, and these are valid here: %s", best, strings.Join(valid, ", "))
}

// nearest also reports whether the candidate is close enough to be what was meant.
func nearest(word string, candidates []string) (best string, near bool) {
	distance := func(candidate string) int {
		return levenshtein.Distance(strings.ToLower(word), strings.ToLower(candidate), nil)
	}
	best = slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
	return best, distance(best) <= max(2, len(best)/3)
}

func decodeScalar(v value, target reflect.Value) []error {
	if v.kind != yaml.ScalarNode {
		return []error{v.errorf("expected a single value (put text that holds `: ` in quotes)")}
	}
	if parser, ok := target.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := parser.UnmarshalText([]byte(v.text)); err != nil {
			return []error{v.errorf("%w", err)}
		}
		return nil
	}
	switch target.Kind() {
	case reflect.String:
		target.SetString(v.text)
	case reflect.Bool:
		word := strings.ToLower(v.text)
		target.SetBool(slices.Contains([]string{"true", "yes", "on"}, word))
		if !target.Bool() && !slices.Contains([]string{"false", "no", "off"}, word) {
			return []error{v.errorf("expected true or false, not %q", v.text)}
		}
	default:
		number, err := strconv.ParseInt(v.text, 10, target.Type().Bits())
		if errors.Is(err, strconv.ErrRange) {
			return []error{v.errorf("%s is too large", v.text)}
		} else if err != nil {
			return []error{v.errorf("expected a whole number, not %q", v.text)}
		}
		target.SetInt(number)
	}
	return nil
}
