package compat

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"raftup.dev/raftup/test/harness"
)

// occasional fields depend on the machine or on timing, or are Kubernetes' own.
var occasional = []string{"fix", "missing", "noticed", "notes", "metadata", "settings", "problems"}

// Stored files are compared too: the readers of some are private, and read what their writers write.
func TestJSONKeepsItsShape(t *testing.T) {
	promised := strings.Split(strings.TrimSpace(string(recorded(t, shapesFile))), "\n")
	// A machine has no use for the control plane's flags, and no longer gets them.
	promised = slices.DeleteFunc(promised, func(line string) bool { return strings.HasPrefix(line, "machine-node.json: .kubernetes.apiServerArgs") })
	// The cluster itself now says which add-ons it has, and nothing reads this file.
	promised = slices.DeleteFunc(promised, func(line string) bool { return strings.HasPrefix(line, "addons.json: ") })
	seen := observe(t, today())
	// Format 2 has moved the machines here.
	seen.readFile(t, "hosts.json", seen.Folder.HostsFile())
	seen.files["cluster.json"] += seen.files["hosts.json"]
	if gone := sets.New(promised...).Difference(seen.shapes(t)); len(gone) > 0 {
		t.Errorf("release %s had these, which are gone or of another type:\n%s", earlierVersion, strings.Join(sets.List(gone), "\n"))
	}
}

// shapes has a line with the path and type of each value.
func (o observed) shapes(t *testing.T) sets.Set[string] {
	lines := sets.New[string]()
	for _, documents := range []map[string]string{o.files, o.outputs} {
		for name, text := range documents {
			for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
				var document any
				harness.Must(t, decoder.Decode(&document))
				addShape(lines, name+": ", document)
			}
		}
	}
	for i, column := range o.columns {
		lines.Insert(fmt.Sprintf("monitor's CSV: column %02d is %s", i, column))
	}
	return lines
}

func addShape(lines sets.Set[string], path string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for name, inner := range value {
			if !slices.Contains(occasional, name) {
				addShape(lines, path+"."+name, inner)
			}
		}
	case []any:
		for _, item := range value {
			addShape(lines, path+"[]", item)
		}
	case float64:
		lines.Insert(path + " number")
	default:
		lines.Insert(fmt.Sprintf("%s %T", path, value))
	}
}
