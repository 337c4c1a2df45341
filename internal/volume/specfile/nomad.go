package specfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

// A setter takes the value of one key.
type setter struct {
	text  func(string) error
	block func(item) error
	// path is the field of the HostVolume that it fills.
	path string
}

func into[T ~string](field *T, path string) setter {
	return setter{path: path, text: func(text string) error { *field = T(text); return nil }}
}

func intoSize(field **resource.Quantity, path string) setter {
	return setter{path: path, text: func(text string) (err error) {
		if text != "" {
			*field, err = volume.ParseSize(text)
		}
		return err
	}}
}

// apply hands each item to the setter for its key. Only blocks may repeat.
func apply(items []item, setters map[string]setter, where lines) error {
	seen := map[string]bool{}
	for _, item := range items {
		set, known := setters[item.key]
		var err error
		switch {
		case !known:
			return errorAt(item.line, "unknown key %q: the keys here are %s", item.key, strings.Join(slices.Sorted(maps.Keys(setters)), ", "))
		case item.block && set.block != nil:
			err = set.block(item)
		case set.block != nil:
			err = errors.New("must be a block")
		case item.block:
			err = errors.New("must be a single value")
		case seen[item.key]:
			err = errors.New("is given twice")
		default:
			err = set.text(item.text)
		}
		if _, located := errors.AsType[*lineError](err); located {
			return err
		} else if err != nil {
			return errorAt(item.line, "%s: %w", item.key, err)
		}
		seen[item.key], where[set.path] = true, item.line
	}
	return nil
}

// nomadReader builds a HostVolume from the items of a Nomad specification.
type nomadReader struct {
	hv    v1.HostVolume
	where lines
}

func nomadVolume(items []item) (*v1.HostVolume, lines, error) {
	for _, item := range items {
		if item.key == "type" && !strings.EqualFold(item.text, "host") {
			return nil, nil, errorAt(item.line, "type is %q, but only \"host\" volumes can be made", item.text)
		}
	}
	r := &nomadReader{where: lines{}}
	spec := &r.hv.Spec
	var capacity *resource.Quantity
	var ignored string
	err := apply(items, map[string]setter{
		"type":         into(&ignored, ""),
		"id":           into(&ignored, ""),
		"name":         into(&r.hv.Name, "metadata.name"),
		"namespace":    into(&r.hv.Namespace, "metadata.namespace"),
		"plugin_id":    into(&spec.Plugin, "spec.plugin"),
		"node_id":      into(&spec.NodeName, "spec.nodeName"),
		"node_pool":    into(&spec.Pool, "spec.pool"),
		"host_path":    into(&spec.HostPath, "spec.hostPath"),
		"capacity":     intoSize(&capacity, "capacity"),
		"capacity_min": intoSize(&spec.Capacity.Min, "spec.capacity.min"),
		"capacity_max": intoSize(&spec.Capacity.Max, "spec.capacity.max"),
		"parameters":   {block: r.parameters, path: "spec.parameters"},
		"constraint":   {block: r.constraint},
		"capability":   {block: r.capability},
	}, r.where)
	if err != nil {
		return nil, nil, err
	}
	if capacity != nil {
		if spec.HostPath == "" {
			return nil, nil, errorAt(r.where["capacity"], "capacity only goes with host_path: use capacity_min")
		}
		spec.Capacity.Min = capacity
	}
	if spec.HostPath != "" {
		spec.Plugin = ""
	}
	r.hv.Name = ObjectName(r.hv.Name)
	return &r.hv, r.where, nil
}

func (r *nomadReader) parameters(block item) error {
	if r.hv.Spec.Parameters == nil {
		r.hv.Spec.Parameters = map[string]string{}
	}
	for _, parameter := range block.items {
		if _, twice := r.hv.Spec.Parameters[parameter.key]; twice || parameter.block {
			return errorAt(parameter.line, "parameter %q must have a single value", parameter.key)
		}
		r.hv.Spec.Parameters[parameter.key] = parameter.text
	}
	return nil
}

func (r *nomadReader) constraint(block item) error {
	var constraint v1.Constraint
	setters := map[string]setter{
		"attribute": into(&constraint.Attribute, ""), "operator": into(&constraint.Operator, ""), "value": into(&constraint.Value, ""),
	}
	// These operators can also be written as the key of their value.
	for _, operator := range []string{"version", "semver", "regexp", "set_contains", "distinct_hosts", "distinct_property"} {
		setters[operator] = setter{text: func(text string) error {
			constraint.Operator, constraint.Value = operator, text
			return nil
		}}
	}
	if err := apply(block.items, setters, lines{}); err != nil {
		return err
	}
	if constraint.Operator != "distinct_hosts" || constraint.Value != "false" {
		r.where[fmt.Sprintf("spec.constraints[%d]", len(r.hv.Spec.Constraints))] = block.line
		r.hv.Spec.Constraints = append(r.hv.Spec.Constraints, constraint)
	}
	return nil
}

// capability keeps only those with the first one's attachment, since a claim has just one.
func (r *nomadReader) capability(block item) error {
	mode, attachment := v1.SingleNodeWriter, v1.VolumeModeFilesystem
	err := apply(block.items, map[string]setter{
		"access_mode":     {text: func(text string) (err error) { mode, err = volume.ParseAccessMode(text); return err }},
		"attachment_mode": {text: func(text string) (err error) { attachment, err = ParseAttachment(text); return err }},
	}, lines{})
	spec := &r.hv.Spec
	if spec.VolumeMode == "" {
		spec.VolumeMode, r.where["spec.volumeMode"] = attachment, block.line
	}
	if attachment == spec.VolumeMode && !slices.Contains(spec.AccessModes, mode) {
		spec.AccessModes = append(spec.AccessModes, mode)
	}
	return err
}
