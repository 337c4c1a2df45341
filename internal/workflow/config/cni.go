package config

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"raftup.dev/raftup/internal/base/textfile"
)

const (
	noCNI = "none"
	// Calico's manifests, with their CRDs, come to about 3 MiB.
	maxManifestSize = 16 * textfile.MiB
)

func cniPath(dir, setting string) string {
	if setting == noCNI || strings.Contains(setting, "://") {
		return setting
	}
	return hostPath(dir, setting)
}

func (r *Request) loadCNI() error {
	r.Cluster.Network.CustomCNI = r.cni != ""
	if r.cni == "" || r.cni == noCNI {
		return nil
	} else if strings.Contains(r.cni, "://") {
		return errors.New("the CNI manifest must be a file, not a URL: download it first")
	}
	text, err := textfile.Read(r.cni, maxManifestSize)
	if err != nil {
		return fmt.Errorf("CNI manifest: %w", err)
	}
	reader := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for number := 1; ; number++ {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = r.addManifest(document)
		}
		if err != nil {
			return fmt.Errorf("%s: document %d: %w", r.cni, number, err)
		}
	}
	if len(r.CNIManifests) == 0 {
		return fmt.Errorf("%s holds no Kubernetes objects: give the plugin's manifest, or use --cni none", r.cni)
	}
	return nil
}

func (r *Request) addManifest(document []byte) error {
	var object unstructured.Unstructured
	if err := yaml.Unmarshal(document, &object.Object); err != nil || len(object.Object) == 0 {
		return err
	}
	objects := []unstructured.Unstructured{object}
	if object.IsList() {
		list, err := object.ToList()
		if err != nil {
			return err
		}
		objects = list.Items
	}
	for _, object := range objects {
		if object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
			return errors.New("not a Kubernetes object, which has apiVersion, kind and metadata.name: give the manifest that installs the plugin")
		}
	}
	r.CNIManifests = append(r.CNIManifests, objects...)
	return nil
}
