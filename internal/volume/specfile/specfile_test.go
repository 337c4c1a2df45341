package specfile

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

func TestEveryFormGivesTheSameVolume(t *testing.T) {
	want := v1.HostVolumeSpec{
		Plugin: "ext4", Capacity: v1.Capacity{Min: volume.Quantity(1 << 30), Max: volume.Quantity(20e9)},
		AccessModes: []v1.AccessMode{v1.SingleNodeWriter}, VolumeMode: v1.VolumeModeFilesystem,
		Parameters:  map[string]string{"mode": "0750", "uid": "1000", "gid": "1000"},
		Constraints: []v1.Constraint{{Attribute: "${attr.kernel.name}", Value: "linux"}},
	}
	for name, text := range map[string][]byte{
		"HCL": exampleHCL, "JSON": exampleJSON, "YAML": exampleYAML,
		"HCL from Windows": append([]byte("\uFEFF"), bytes.ReplaceAll(exampleHCL, []byte("\n"), []byte("\r\n"))...),
		"HCL with objects and bare numbers": []byte(`name = "database"
			id = "ignored"
			plugin_id = "ext4"
			capacity_min = 1073741824
			capacity_max = "20 GB"
			capability = [{}, {access_mode = "single-node-reader-only", attachment_mode = "block-device"}]
			parameters = {mode = 0750, "uid" = 1000, gid = 1000}
			constraint = {attribute = "$${attr.kernel.name}", value = "linux"}`),
		"JSON with parameters in a list": bytes.Replace(bytes.Replace(exampleJSON, []byte(`{"mode"`), []byte(`[{"mode"`), 1), []byte(`"1000"},`), []byte(`1000}],`), 1),
		"YAML without quotes":            bytes.ReplaceAll(exampleYAML, []byte(`"`), nil),
		"v1alpha1 in JSON": []byte(`{"apiVersion": "raftup.dev/v1alpha1", "kind": "HostVolume", "metadata": {"name": "database", "generation": 2},
			"spec": {"pluginID": "ext4", "capacityMin": "1GiB", "capacityMax": "20G", "capabilities": [{}],
			"parameters": {"mode": "0750", "uid": 1000, "gid": "1000"}, "constraints": [{"attribute": "${attr.kernel.name}", "value": "linux"}]},
			"status": {"state": "ready", "observedGeneration": 2}}`),
	} {
		if hv, err := Read("-", bytes.NewReader(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if hv.Name != "database" || !equality.Semantic.DeepEqual(hv.Spec, want) {
			t.Errorf("%s: got %+v", name, hv.Spec)
		}
	}
}

func TestFaultsGetLineAndCause(t *testing.T) {
	const hcl, yaml = "name = \"a\"\n\n", "apiVersion: raftup.dev/v1\nkind: HostVolume\nmetadata: {name: a}\nspec:\n"
	for text, want := range map[string]string{
		hcl + `capacity_min = "lots"`:                                      `:3: capacity_min: "lots" is not a size`,
		hcl + "capacity_min = \"20GiB\"\ncapacity_max = \"20G\"":           ":4: the maximum size (20G, 20000000000 bytes) is below the minimum",
		hcl + "capability {\n access_mode = \"multi-node-reader-only\"\n}": `:4: access_mode: access mode "multi-node-reader-only" is refused: a host volume lives on one node, so the valid modes are single-node-reader-only`,
		hcl + `capability { attachment_mode = "tape" }`:                    ":3: attachment_mode: the attachment mode is",
		hcl + `capacity_mni = "1G"`:                                        `:3: unknown key "capacity_mni"`,
		hcl + "mount_options {}\ntype = \"csi\"":                           `:4: type is "csi"`,
		"// The database\n{\"name\": \"a\"}":                               ":1: JSON cannot have a comment",
		"{\n  # The database\n\"name\": \"a\"}":                            ":2: JSON cannot have a comment",
		hcl + `name = "b"`:                                                 ":3: Attribute redefined",
		hcl + `plugin_id = "../sh"`:                                        ":3: \"../sh\" cannot name a plugin",
		hcl + `plugin_id = mkdir`:                                          ":3: the value of plugin_id must be",
		hcl + `plugin_id = "ext4"`:                                         ":3: the ext4 plugin needs a size",
		hcl + `capacity_min = 1e999999999`:                                 ":3: ",
		hcl + `parameters { mode = "rwx" }`:                                ":3: parameter mode",
		hcl + `constraint { distinct_hosts = true }`:                       ":3: constraint distinct_hosts true: distinct_hosts does not apply",
		hcl + `host_path = "/srv/raftup/a"`:                                ":3: a registered path needs its node",
		hcl + "capability {":                                               ":3: Unclosed configuration block",
		hcl + "x = " + strings.Repeat("[", 100000):                         ":3: nested more than",
		`name = "../up"`:                                                   `:1: "../up" cannot name a volume`,
		`type = "host"`:                                                    ":1: the volume needs a name",
		"{\n\"name\": \"a\",\n}":                                           ":3: bad JSON",
		"{\"name\": \"a\",\n\"name\": \"b\"}":                              ":2: name: is given twice",
		"[]":                                                               ":1: the file must hold one volume",
		" \n":                                                              ": the file is empty",
		strings.Repeat("#", maxBytes+1):                                    " is larger than the limit",
		yaml + "  capacity:\n    min: 2Gi\n    max: 1Gi":                   ":7: the maximum size",
		yaml + "  capacity: {min: 1e-999999999}":                           ":5: spec.capacity.min:",
		yaml + "  accessModes:\n  - single-node-writer\n  - ReadWriteMany": `:7: access mode "ReadWriteMany" is refused`,
		yaml + "  plugin: mkdir\n  size: 1Gi":                              `:6: unknown field "spec.size"`,
		yaml + "  accessModes: single-node-writer":                         ":5: spec.accessModes cannot be given as a JSON string",
		yaml + "  pool: a\n  pool: b":                                      `:6: "pool" is already set on line 5`,
		yaml + "  pool: a: b":                                              ":5: not valid YAML",
		yaml + "---\nkind: Pod":                                            ":6: a second document",
		yaml + "  parameters: &a {b: *a}":                                  ":1: an alias or << is wrong",
		strings.Replace(yaml, "/v1", "/v9", 1):                             `:1: apiVersion is "raftup.dev/v9"`,
		strings.Replace(yaml, "HostVolume", "Pod", 1):                      ":2: the kind must be HostVolume",
	} {
		if _, err := Read("-", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), "standard input"+want) {
			t.Errorf("%.100q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestWriteExampleReplacesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "volume.json")
	if err := WriteExample(path); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path, nil); err != nil {
		t.Error(err)
	}
	if err := WriteExample(path); err == nil || !strings.Contains(err.Error(), "already exists") {
		t.Errorf("got %v", err)
	}
}
