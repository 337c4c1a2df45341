package controller

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/plugin"
)

const (
	// reservedPrefix marks parameters that are meant for Kubernetes' own CSI sidecars.
	reservedPrefix  = "csi.storage.k8s.io/"
	fsTypeParameter = reservedPrefix + "fstype"
)

// classSpec returns what a class says about its volumes.
func classSpec(class *storagev1.StorageClass) (*v1.HostVolumeSpec, error) {
	spec := &v1.HostVolumeSpec{StorageClassName: class.Name, Plugin: volume.PluginMkdir, Parameters: map[string]string{}}
	if class.ReclaimPolicy != nil {
		spec.ReclaimPolicy = v1.ReclaimPolicy(*class.ReclaimPolicy)
	}
	for key, value := range class.Parameters {
		switch {
		case key == volume.ClassPlugin:
			spec.Plugin = v1.PluginName(value)
		case key == volume.ClassPool:
			spec.Pool = value
		case key == volume.ClassAccessMode:
			mode, err := volume.ParseAccessMode(value)
			if err != nil {
				return nil, err
			}
			spec.AccessModes = []v1.AccessMode{mode}
		case key == fsTypeParameter && value != "" && value != "ext4":
			return nil, fmt.Errorf("%s is %q, but the plugin chooses the filesystem", key, value)
		case !strings.HasPrefix(key, reservedPrefix):
			spec.Parameters[key] = value
		}
	}
	if volume.IsShared(spec) && waitsForPod(class) {
		return nil, fmt.Errorf("volumes of the plugin %s do not follow a pod: set volumeBindingMode to Immediate", spec.Plugin)
	}
	return spec, plugin.CheckParameters(string(spec.Plugin), spec.Parameters)
}

func waitsForPod(class *storagev1.StorageClass) bool {
	return class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// claimSpec returns the volume that a claim asks for, or why it cannot have one.
func claimSpec(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (*v1.HostVolumeSpec, error) {
	spec, err := classSpec(class)
	if err != nil {
		return nil, fmt.Errorf("storage class %s: %w", class.Name, err)
	}
	for _, mode := range claim.Spec.AccessModes {
		if mode != corev1.ReadWriteOnce && mode != corev1.ReadWriteOncePod && !volume.IsShared(spec) {
			return nil, fmt.Errorf("access mode %s is refused: %s", mode, volume.ValidAccessModes)
		}
	}
	if claim.Spec.VolumeMode != nil {
		spec.VolumeMode = v1.VolumeMode(*claim.Spec.VolumeMode)
	}
	switch {
	case claim.Spec.DataSource != nil || claim.Spec.DataSourceRef != nil:
		return nil, errors.New("a host volume starts empty: unless a volume populator handles it, remove the claim's data source")
	case claim.Spec.Selector != nil:
		return nil, errors.New("a claim with a selector can only bind to a PersistentVolume that exists")
	case claim.Spec.VolumeAttributesClassName != nil && *claim.Spec.VolumeAttributesClassName != "":
		return nil, errors.New("host volumes have no attributes to set: remove volumeAttributesClassName")
	case spec.VolumeMode == v1.VolumeModeBlock && volume.MakesFolders(string(spec.Plugin)):
		return nil, fmt.Errorf("class %s makes folders, not block devices: use the class %s", class.Name, volume.ClassSized)
	}
	// The claim's own mode reaches the driver through the PersistentVolume, so a class can only add to the rules.
	switch {
	case slices.Contains(spec.AccessModes, v1.SingleNodeReaderOnly):
	case slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod):
		spec.AccessModes = []v1.AccessMode{v1.SingleNodeSingleWriter}
	}
	spec.ClaimRef = &v1.ClaimReference{Name: claim.Name, UID: claim.UID}
	spec.Capacity.Min = volume.Quantity(claim.Spec.Resources.Requests.Storage().Value())
	if limit := claim.Spec.Resources.Limits.Storage().Value(); limit > 0 {
		spec.Capacity.Max = volume.Quantity(limit)
	}
	return spec, nil
}

// topologies returns a selector for each of the places that a class allows. A nil one allows all.
func topologies(class *storagev1.StorageClass) []*metav1.LabelSelector {
	if len(class.AllowedTopologies) == 0 {
		return []*metav1.LabelSelector{nil}
	}
	var selectors []*metav1.LabelSelector
	for _, term := range class.AllowedTopologies {
		selector := &metav1.LabelSelector{}
		for _, expression := range term.MatchLabelExpressions {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
				Key: expression.Key, Operator: metav1.LabelSelectorOpIn, Values: expression.Values,
			})
		}
		selectors = append(selectors, selector)
	}
	return selectors
}
