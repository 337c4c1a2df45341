package specfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/placement"
	"raftup.dev/raftup/internal/volume/plugin"
)

// fault is what is wrong with a field of a v1 HostVolume.
type fault struct {
	path  string
	cause error
}

func faultf(path, format string, args ...any) *fault {
	return &fault{path: path, cause: fmt.Errorf(format, args...)}
}

// Validate refuses a volume that no cluster could make.
func Validate(hv *v1.HostVolume) error {
	if fault := check(hv); fault != nil {
		return fault.cause
	}
	return nil
}

func check(hv *v1.HostVolume) *fault {
	switch {
	case hv.Name == "":
		return faultf("metadata.name", "the volume needs a name")
	case len(validation.IsDNS1123Subdomain(hv.Name)) > 0:
		return faultf("metadata.name", "%q cannot name a volume and its claim: use lower-case letters, digits, - and dots, starting and ending with a letter or digit", hv.Name)
	case hv.Namespace != "" && len(validation.IsDNS1123Label(hv.Namespace)) > 0:
		return faultf("metadata.namespace", "%q cannot name a namespace: use lower-case letters, digits and -", hv.Namespace)
	}
	spec := &hv.Spec
	for i, mode := range spec.AccessModes {
		if _, err := volume.ParseAccessMode(string(mode)); err != nil {
			return &fault{fmt.Sprintf("spec.accessModes[%d]", i), err}
		}
	}
	for i, constraint := range spec.Constraints {
		if err := placement.ValidateConstraint(constraint); err != nil {
			return &fault{fmt.Sprintf("spec.constraints[%d]", i), err}
		}
	}
	if err := placement.Validate(spec); err != nil {
		return &fault{"spec.nodeSelector", err}
	}
	if limit := volume.Bytes(spec.Capacity.Max); limit > 0 && limit < volume.Bytes(spec.Capacity.Min) {
		return faultf("spec.capacity.max", "the maximum size (%s, %d bytes) is below the minimum (%s, %d bytes)",
			spec.Capacity.Max, limit, spec.Capacity.Min, spec.Capacity.Min.Value())
	}
	switch {
	case spec.VolumeMode != "" && spec.VolumeMode != v1.VolumeModeFilesystem && spec.VolumeMode != v1.VolumeModeBlock:
		return faultf("spec.volumeMode", "volumeMode is %q: use Filesystem or Block", spec.VolumeMode)
	case spec.ReclaimPolicy != "" && spec.ReclaimPolicy != v1.ReclaimDelete && spec.ReclaimPolicy != v1.ReclaimRetain:
		return faultf("spec.reclaimPolicy", "the reclaim policy is %q: use Delete or Retain", spec.ReclaimPolicy)
	case spec.HostPath == "":
		return checkPlugin(spec)
	case !filepath.IsAbs(spec.HostPath):
		return faultf("spec.hostPath", "%q is not an absolute path on the node", spec.HostPath)
	case spec.NodeName == "":
		return faultf("spec.hostPath", "a registered path needs its node")
	}
	return nil
}

func checkPlugin(spec *v1.HostVolumeSpec) *fault {
	name := volume.PluginOf(spec)
	switch {
	case strings.Contains(name, "/") || len(validation.IsQualifiedName(name)) > 0:
		return faultf("spec.plugin", "%q cannot name a plugin: use mkdir, ext4, or a file name in the node's plugin folder", name)
	case name == volume.PluginExt4 && volume.RequestedBytes(spec) == 0:
		return &fault{"spec.plugin", errors.New("the ext4 plugin needs a size")}
	case volume.MakesFolders(name) && spec.VolumeMode == v1.VolumeModeBlock:
		return &fault{"spec.volumeMode", errors.New("the mkdir plugin cannot make a block device: use the ext4 plugin")}
	}
	if err := plugin.CheckParameters(name, spec.Parameters); err != nil {
		return &fault{"spec.parameters", err}
	}
	return nil
}

// ParseAttachment reads Nomad's name for a volume mode.
func ParseAttachment(name string) (v1.VolumeMode, error) {
	switch name {
	case "file-system":
		return v1.VolumeModeFilesystem, nil
	case "block-device":
		return v1.VolumeModeBlock, nil
	}
	return "", fmt.Errorf("the attachment mode is %q: use file-system or block-device", name)
}
