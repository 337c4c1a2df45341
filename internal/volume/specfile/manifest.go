package specfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/api/v1alpha1"
	"raftup.dev/raftup/internal/volume"
)

// These bound what YAML aliases can expand to.
const (
	maxValues = 20000
	maxText   = 4 * maxBytes
)

func readManifest(text []byte) (*v1.HostVolume, lines, error) {
	document, err := onlyDocument(text)
	if err != nil {
		return nil, nil, err
	}
	reader := &manifestReader{where: lines{}}
	data, err := reader.toJSON(document, "", 0)
	if err != nil {
		return nil, nil, err
	}
	var kind metav1.TypeMeta
	if err := json.Unmarshal(data, &kind); err != nil || kind.Kind != "HostVolume" {
		return nil, nil, errorAt(reader.where.find("kind"), "the kind must be HostVolume: use `raftup kubectl apply` for others")
	}
	hv := &v1.HostVolume{}
	switch kind.APIVersion {
	case v1.GroupVersion.String():
		err = reader.decode(data, hv)
	case v1alpha1.GroupVersion.String():
		hv, err = reader.decodeOld(data)
	default:
		err = errorAt(reader.where.find("apiVersion"), "apiVersion is %q, and this raftup reads %s and %s", kind.APIVersion, v1.GroupVersion, v1alpha1.GroupVersion)
	}
	if err != nil {
		return nil, nil, err
	}
	// What a server adds is dropped, so that the output of `get -o yaml` can be used.
	hv.ObjectMeta = metav1.ObjectMeta{Name: hv.Name, Namespace: hv.Namespace, Labels: hv.Labels, Annotations: hv.Annotations}
	hv.TypeMeta = metav1.TypeMeta{}
	return hv, reader.where, nil
}

func onlyDocument(text []byte) (*yaml.Node, error) {
	var only *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && only != nil:
			return only, nil
		case err != nil:
			line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
			if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
				_, message, _ = strings.Cut(message, ": ")
			}
			return nil, errorAt(line, "bad YAML: %s", message)
		case document.Content[0].Tag == "!!null":
		case only != nil:
			return nil, errorAt(document.Content[0].Line, "a second document starts here: put one volume in each file")
		default:
			only = document.Content[0]
		}
	}
}

// manifestReader turns YAML into JSON, and notes each field's line on the way.
type manifestReader struct {
	where  lines
	values int
	text   int
}

// toJSON makes every scalar a string, as all in a HostVolume's spec are. So 0750 and "no" stay as written.
func (r *manifestReader) toJSON(node *yaml.Node, path string, depth int) (json.RawMessage, error) {
	r.values, r.text = r.values+1, r.text+len(path)+len(node.Value)
	if depth > maxDepth || r.values > maxValues || r.text > maxText {
		return nil, errorAt(node.Line, "nested more than %d deep, or more than %d values or %d KiB, counting aliases", maxDepth, maxValues, maxText>>10)
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return r.toJSON(node.Alias, path, depth+1)
	case node.Tag == "!!null", path == "status", path == "metadata.generation", path == "metadata.managedFields":
		return json.RawMessage("null"), nil
	case node.Kind == yaml.MappingNode:
		return r.mappingToJSON(node, path, depth)
	case node.Kind == yaml.SequenceNode:
		list := make([]json.RawMessage, len(node.Content))
		for i, element := range node.Content {
			var err error
			at := fmt.Sprintf("%s[%d]", path, i)
			r.where[at] = element.Line
			if list[i], err = r.toJSON(element, at, depth+1); err != nil {
				return nil, err
			}
		}
		return json.Marshal(list)
	case slices.Contains([]string{"spec.capacity.min", "spec.capacity.max", "spec.capacityMin", "spec.capacityMax"}, path):
		size, err := volume.ParseSize(node.Value)
		if err != nil {
			return nil, errorAt(node.Line, "%s: %w", path, err)
		}
		return json.Marshal(size)
	case strings.HasSuffix(path, ".accessMode"):
		if _, err := volume.ParseAccessMode(node.Value); err != nil {
			return nil, errorAt(node.Line, "%w", err)
		}
	case strings.HasSuffix(path, ".attachmentMode"):
		if _, err := ParseAttachment(node.Value); err != nil {
			return nil, errorAt(node.Line, "%w", err)
		}
	}
	return json.Marshal(node.Value)
}

func (r *manifestReader) mappingToJSON(node *yaml.Node, path string, depth int) (json.RawMessage, error) {
	fields := map[string]json.RawMessage{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, at := pair[0], strings.TrimPrefix(path+"."+pair[0].Value, ".")
		if fields[key.Value] != nil {
			return nil, errorAt(key.Line, "%q is given twice", at)
		}
		var err error
		r.where[at] = key.Line
		if fields[key.Value], err = r.toJSON(pair[1], at, depth+1); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}

func (r *manifestReader) decode(data []byte, into metav1.Object) error {
	// Only the standard decoder says which field has the wrong type.
	if mismatch, found := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(data, into)); found {
		return errorAt(r.where.find(mismatch.Field), "%s cannot be given as a JSON %s: see `raftup kubectl explain hostvolume.%s`", mismatch.Field, mismatch.Value, mismatch.Field)
	}
	unknown, err := strictjson.UnmarshalStrict(data, into)
	if len(unknown) == 0 {
		return err
	}
	if field, found := errors.AsType[strictjson.FieldError](unknown[0]); found {
		return errorAt(r.where.find(field.FieldPath()), "%w: `raftup kubectl explain hostvolume.spec` lists the fields", field)
	}
	return unknown[0]
}

func (r *manifestReader) decodeOld(data []byte) (*v1.HostVolume, error) {
	old := &v1alpha1.HostVolume{}
	if err := r.decode(data, old); err != nil {
		return nil, err
	}
	for i := range old.Spec.Capabilities {
		if capability := &old.Spec.Capabilities[i]; capability.AccessMode == "" {
			capability.AccessMode = v1.SingleNodeWriter
		}
	}
	for path, oldPath := range map[string]string{
		"spec.plugin": "spec.pluginID", "spec.capacity.max": "spec.capacityMax", "spec.volumeMode": "spec.capabilities",
	} {
		r.where[path] = r.where[oldPath]
	}
	return v1alpha1.ToV1(old)
}
