package config

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/internal/state/spec"
)

const schemaPath = "../../../docs/cluster.schema.json"

var update = flag.Bool("update", false, "rewrite "+schemaPath)

func buildSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	text := func(pattern string) *jsonschema.Schema { return &jsonschema.Schema{Type: "string", Pattern: pattern} }
	textOrNumber := func(pattern string) *jsonschema.Schema {
		return &jsonschema.Schema{Types: []string{"string", "number"}, Pattern: pattern}
	}
	schema, err := jsonschema.For[file](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[addonName]():    {Type: "string", Enum: convert(spec.Addons, func(a spec.Addon) any { return string(a) })},
		reflect.TypeFor[addressText]():  text(`^[0-9A-Fa-f.:]+$`),
		reflect.TypeFor[argText]():      text(`^--[^-=\s][^=\s]*(=|$)`),
		reflect.TypeFor[cpusText]():     textOrNumber(`^[0-9.]+ ?m?$`),
		reflect.TypeFor[durationText](): text(`^([0-9.]+(ms|s|m|h))+$`),
		reflect.TypeFor[memoryText]():   textOrNumber(`^[0-9.]+ ?([KMGTkmgt][Ii]?)?[Bb]?$`),
		reflect.TypeFor[mountText]():    text(`^.+:/[^:]*(:r[ow])?$`),
		reflect.TypeFor[portNumber]():   {Type: "integer", Minimum: new(1.0), Maximum: new(65535.0)},
		reflect.TypeFor[portText]():     textOrNumber(`^((.+:)?[0-9]+:)?[0-9]+(/(tcp|udp|TCP|UDP))?$`),
		reflect.TypeFor[rangeText]():    text(`^[0-9.]+/[0-9]+$`),
		reflect.TypeFor[taintText]():    text(`^[^:]+:(NoSchedule|PreferNoSchedule|NoExecute)$`),
		reflect.TypeFor[versionText]():  textOrNumber(`^[vV]?1\.[0-9]+(\.[0-9]+)?$`),

		reflect.TypeFor[map[string]string](): {
			Type: "object", AdditionalProperties: &jsonschema.Schema{Types: []string{"string", "number", "boolean", "null"}},
		},
	}})
	must(t, err)
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "raftup cluster"
	schema.Properties["apiVersion"].Enum = []any{APIVersion}
	schema.Properties["kind"].Enum = []any{"Cluster"}
	schema.Properties["name"].Pattern = `^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`
	schema.Properties["name"].MaxLength = new(spec.MaxNameLength)
	schema.Properties["controlPlanes"].Minimum = new(1.0)
	schema.Properties["controlPlanes"].Maximum = new(float64(spec.MaxControlPlanes))
	schema.Properties["workers"].Minimum = new(0.0)
	schema.Properties["workers"].Maximum = new(float64(spec.MaxWorkers))
	schema.Properties["nodes"].PropertyNames = text(`^(control-plane|worker-[1-9][0-9]*)$`)
	return schema
}

func TestSchemaIsCurrent(t *testing.T) {
	want, err := json.MarshalIndent(buildSchema(t), "", "  ")
	must(t, err)
	want = append(want, '\n')
	if *update {
		must(t, os.WriteFile(schemaPath, want, 0o644))
	}
	if got, err := os.ReadFile(schemaPath); err != nil || string(got) != string(want) {
		t.Errorf("%s is out of date (%v): run go test ./internal/workflow/config -update", schemaPath, err)
	}
}

func TestSchemaAgreesWithTheReader(t *testing.T) {
	schema, err := buildSchema(t).Resolve(nil)
	must(t, err)
	example, err := os.ReadFile("../../../examples/cluster.yaml")
	must(t, err)
	for text, valid := range map[string]bool{
		string(example): true,
		everySetting:    true,
		header:          true,

		header + "wrokers: 1":                      false,
		header + "workers: 251":                    false,
		header + "nodes: {worker1: {}}":            false,
		header + "nodeDefaults: {memory: lots}":    false,
		header + "nodeDefaults: {taints: [a=b]}":   false,
		header + "disable: [traefik]":              false,
		header + "kubernetes: {etcdArgs: [quota]}": false,
		"kind: Cluster":                            false,
	} {
		var instance any
		must(t, yaml.Unmarshal([]byte(text), &instance))
		schemaErr := schema.Validate(instance)
		_, readErr := load(t, text, Flags{})
		if (schemaErr == nil) != valid || (readErr == nil) != valid {
			t.Errorf("%s\nvalid: %t; the schema says %v; the reader says %v", text, valid, schemaErr, readErr)
		}
	}
}
