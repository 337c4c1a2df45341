package sink

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"reflect"
	"strings"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/monitor/row"
)

func csvHeader() []byte {
	var names []string
	for _, field := range (row.Payload{}).Fields() {
		names = append(names, strings.TrimPrefix(field.Group+"."+field.Name, "."))
	}
	return []byte(strings.Join(names, ",") + "\n")
}

func csvRecords(chunk row.Chunk) ([]byte, error) {
	var out bytes.Buffer
	writer := csv.NewWriter(&out)
	for payload, err := range chunk.Decode() {
		if err != nil {
			return nil, err
		}
		var record []string
		for _, field := range payload.Fields() {
			record = append(record, csvCell(field.Value))
		}
		if err := writer.Write(record); err != nil {
			return nil, err
		}
	}
	writer.Flush()
	return out.Bytes(), writer.Error()
}

// csvCell keeps a row on one line, and a spreadsheet from running text as a formula.
func csvCell(value reflect.Value) string {
	if !value.IsValid() {
		return ""
	}
	if value.Kind() != reflect.String {
		return fmt.Sprint(value)
	}
	text := printable.Line(value.String())
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
