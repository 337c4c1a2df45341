package row

import (
	"bytes"
	"encoding/json"
	"iter"
	"reflect"
	"strings"

	"raftup.dev/raftup/internal/base/printable"
)

// Chunk is whole payloads as JSON, each on a line of its own.
type Chunk struct {
	Lines []byte
	Rows  int
}

// Encode packs payloads into chunks of at most size bytes, or into one if size
// is 0. A payload that is larger gets a chunk to itself.
func Encode(payloads iter.Seq[Payload], size int) ([]Chunk, error) {
	var chunks []Chunk
	var line, open bytes.Buffer
	rows := 0
	finish := func() {
		if rows > 0 {
			chunks = append(chunks, Chunk{Lines: bytes.Clone(open.Bytes()), Rows: rows})
		}
		open.Reset()
		rows = 0
	}
	encoder := json.NewEncoder(&line)
	for payload := range payloads {
		line.Reset()
		if err := encoder.Encode(&payload); err != nil {
			return nil, err
		}
		safe := printable.JSON(line.Bytes())
		if size > 0 && open.Len()+len(safe) > size {
			finish()
		}
		open.Write(safe)
		rows++
	}
	finish()
	return chunks, nil
}

// Decode yields the payloads of a chunk.
func (c Chunk) Decode() iter.Seq2[Payload, error] {
	return func(yield func(Payload, error) bool) {
		for line := range bytes.Lines(c.Lines) {
			var payload Payload
			err := json.Unmarshal(line, &payload)
			if !yield(payload, err) {
				return
			}
		}
	}
}

// Field is one value of a payload, for sinks that do not write JSON.
type Field struct {
	// Group is "pod" or "node_condition", or empty for the payload's own fields.
	Group, Name string
	// Value is a string, an integer or a boolean. It is not valid where JSON would leave the field out.
	Value reflect.Value
}

// Fields lists the fields of both kinds of row, always in the same order.
func (p Payload) Fields() []Field {
	return appendFields(nil, "", reflect.TypeOf(p), reflect.ValueOf(p))
}

func appendFields(fields []Field, group string, structType reflect.Type, from reflect.Value) []Field {
	for index := range structType.NumField() {
		field := structType.Field(index)
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		var value reflect.Value
		if from.IsValid() && (option != "omitempty" || !from.Field(index).IsZero()) {
			value = reflect.Indirect(from.Field(index))
		}
		if field.Type.Kind() == reflect.Pointer && field.Type.Elem().Kind() == reflect.Struct {
			fields = appendFields(fields, name, field.Type.Elem(), value)
		} else {
			fields = append(fields, Field{Group: group, Name: name, Value: value})
		}
	}
	return fields
}
