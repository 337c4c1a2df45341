package devices

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// gpus names each device in three ways, as NVIDIA's files do.
const gpus = `
cdiVersion: 0.6.0
kind: example.com/gpu
containerEdits:
  mounts: [{hostPath: /lib/libgpu.so, containerPath: /lib/libgpu.so}]
  hooks: [{hookName: createContainer, path: /opt/gpu/hook}]
devices:
  - {name: "0", containerEdits: {deviceNodes: [{path: /dev/gpu0}]}}
  - {name: "1", containerEdits: {deviceNodes: [{path: /dev/gpu1, hostPath: /dev/card1}]}}
  - {name: GPU-aa, containerEdits: {deviceNodes: [{path: /dev/gpu0}]}}
  - {name: all, containerEdits: {deviceNodes: [{path: /dev/gpu0}, {path: /dev/gpu1, hostPath: /dev/card1}]}}
`

func read(t *testing.T, files map[string]string) (Catalog, error) {
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Read([]string{dir, filepath.Join(dir, "missing")})
}

func TestEachDeviceCountsOnceDespiteABrokenFile(t *testing.T) {
	catalog, err := read(t, map[string]string{"gpu.yaml": gpus, "broken.json": "{"})
	if err == nil || !strings.Contains(err.Error(), "broken.json") {
		t.Errorf("error = %v", err)
	}
	if got, want := catalog.Devices(), []Device{{"example.com/gpu", "0"}, {"example.com/gpu", "1"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestExpand(t *testing.T) {
	catalog, _ := read(t, map[string]string{"gpu.yaml": gpus})
	for name, want := range map[string][]string{
		"example.com/gpu=all": {"example.com/gpu=0", "example.com/gpu=1"}, "example.com/gpu=GPU-aa": {"example.com/gpu=GPU-aa"},
		"example.com/gpu=2": nil, "example.com/fpga=all": nil, "example.com/gpu": nil, "": nil,
	} {
		if got, err := catalog.Expand(name); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q gives %q (%v), want %q", name, got, err, want)
		}
	}
	empty, err := read(t, nil)
	if _, missing := empty.Expand("example.com/gpu=0"); err != nil || missing == nil || !strings.HasSuffix(missing.Error(), "they have none") {
		t.Errorf("without files, the errors are %v and %v", err, missing)
	}
}

func TestAPassageHasOnlyTheNamedDevices(t *testing.T) {
	catalog, _ := read(t, map[string]string{"gpu.yaml": gpus})
	passage, err := catalog.Pass([]string{"example.com/gpu=7", "example.com/gpu=1"})
	if err == nil || !strings.Contains(err.Error(), "example.com/gpu=7") || len(passage.Files) != 1 {
		t.Fatalf("got %d files, %v", len(passage.Files), err)
	}
	if want := []string{"/dev/card1", "/lib/libgpu.so", "/opt/gpu/hook"}; !slices.Equal(passage.Paths, want) {
		t.Errorf("got the paths %q, want %q", passage.Paths, want)
	}
	inside, err := read(t, map[string]string{"passed.json": string(passage.Files[0])})
	if got := inside.Devices(); err != nil || !slices.Equal(got, []Device{{"example.com/gpu", "1"}}) {
		t.Errorf("the other root has %v, %v", got, err)
	}
}
