package specfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/api/v1alpha1"
	"raftup.dev/raftup/internal/base/yamltree"
	"raftup.dev/raftup/internal/volume"
)

func readManifest(text []byte) (*v1.HostVolume, lines, error) {
	document, err := onlyDocument(text)
	if err != nil {
		return nil, nil, err
	}
	reader := &manifestReader{where: lines{}}
	data, err := reader.toJSON(document, "")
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

func onlyDocument(text []byte) (*yamltree.Node, error) {
	documents, err := new(yamltree.Reader).Documents(text)
	switch fault, found := errors.AsType[*yamltree.Error](err); {
	case found:
		return nil, errorAt(fault.Line, "%s", fault.Problem)
	case len(documents) == 0:
		return nil, errorAt(1, "the file holds no volume: `raftup volume init` writes an example")
	case len(documents) > 1:
		return nil, errorAt(documents[1].Line, "a second document starts here: put one volume in each file")
	}
	return documents[0], nil
}

// manifestReader turns YAML into JSON, and notes each field's line on the way.
type manifestReader struct{ where lines }

// toJSON makes every scalar a string, as all in a HostVolume's spec are. So 0750 and "no" stay as written.
func (r *manifestReader) toJSON(node *yamltree.Node, path string) (_ json.RawMessage, err error) {
	r.where[path] = node.Line
	switch {
	case node.Kind == 0, path == "status", path == "metadata.generation", path == "metadata.managedFields":
		return json.RawMessage("null"), nil
	case node.Kind == yaml.MappingNode:
		fields := map[string]json.RawMessage{}
		for _, field := range node.Children {
			if fields[field.Key], err = r.toJSON(field, strings.TrimPrefix(path+"."+field.Key, ".")); err != nil {
				return nil, err
			}
		}
		return json.Marshal(fields)
	case node.Kind == yaml.SequenceNode:
		list := make([]json.RawMessage, len(node.Children))
		for i, element := range node.Children {
			if list[i], err = r.toJSON(element, fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return nil, err
			}
		}
		return json.Marshal(list)
	case slices.Contains([]string{"spec.capacity.min", "spec.capacity.max", "spec.capacityMin", "spec.capacityMax"}, path):
		size, err := volume.ParseSize(node.Text)
		if err != nil {
			return nil, errorAt(node.Line, "%s: %w", path, err)
		}
		return json.Marshal(size)
	case strings.HasSuffix(path, ".accessMode"):
		if _, err := volume.ParseAccessMode(node.Text); err != nil {
			return nil, errorAt(node.Line, "%w", err)
		}
	case strings.HasSuffix(path, ".attachmentMode"):
		if _, err := ParseAttachment(node.Text); err != nil {
			return nil, errorAt(node.Line, "%w", err)
		}
	}
	return json.Marshal(node.Text)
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
