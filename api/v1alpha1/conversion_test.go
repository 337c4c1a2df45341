package v1alpha1

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	v1 "raftup.dev/raftup/api/v1"
)

const seeds = 1000

func pick[T any](c randfill.Continue, choices ...T) T { return choices[c.Intn(len(choices))] }

func number(c randfill.Continue) string {
	return pick(c, "0", "1", "1000", "1024", "007", "1.5", "0.001", fmt.Sprint(c.Intn(1000)), fmt.Sprintf("%d.%d", c.Intn(1000), c.Intn(1000)))
}

// filler fills every field by reflection, so one that is added to a type but
// not to the conversion fails the round trips. It keeps to what the schemas allow.
func filler(seed int) *randfill.Filler {
	return randfill.New().RandSource(rand.NewSource(int64(seed))).NilChance(0.25).NumElements(1, 4).Funcs(
		func(meta *metav1.ObjectMeta, c randfill.Continue) {
			c.Fill(&meta.Name)
			c.Fill(&meta.Labels)
			c.Fill(&meta.Annotations)
			c.Fill(&meta.Finalizers)
		},
		func(q *resource.Quantity, c randfill.Continue) {
			*q = resource.MustParse(number(c) + pick(c, "", "m", "k", "M", "G", "P", "Ki", "Gi", "Pi", "e3", "e9"))
		},
		func(s *Size, c randfill.Continue) {
			*s = pick(c, "", Size(number(c)+pick(c, "", " ")+pick(c, "", "k", "K", "G", "P", "Ki", "Gi", "Pi")+pick(c, "", "B")))
		},
		func(m *v1.AccessMode, c randfill.Continue) {
			*m = pick(c, v1.SingleNodeReaderOnly, v1.SingleNodeWriter, v1.SingleNodeMultiWriter, v1.SingleNodeSingleWriter)
		},
		func(spec *v1.HostVolumeSpec, c randfill.Continue) {
			c.FillNoCustom(spec)
			var set []v1.AccessMode
			for _, mode := range spec.AccessModes {
				if !slices.Contains(set, mode) {
					set = append(set, mode)
				}
			}
			spec.AccessModes = set
			spec.VolumeMode = pick(c, v1.VolumeModeFilesystem, v1.VolumeModeBlock)
			spec.ReclaimPolicy = pick(c, "", v1.ReclaimDelete, v1.ReclaimRetain)
		},
		func(claim *v1.ClaimReference, c randfill.Continue) {
			c.FillNoCustom(claim)
			claim.Name, claim.UID = "c"+claim.Name, "5c3f"
		},
		func(m *AttachmentMode, c randfill.Continue) { *m = pick(c, FileSystem, BlockDevice) },
		func(p *v1.Phase, c randfill.Continue) {
			*p = pick(c, "", v1.PhasePending, v1.PhaseReady, v1.PhaseUnavailable)
		},
		func(status *HostVolumeStatus, c randfill.Continue) {
			c.FillNoCustom(status)
			status.State, status.V1Fields = pick(c, "", StatePending, StateReady, StateUnavailable), nil
		},
	)
}

func randomV1(seed int) *v1.HostVolume {
	var volume v1.HostVolume
	filler(seed).Fill(&volume)
	volume.TypeMeta = metav1.TypeMeta{APIVersion: "raftup.dev/v1", Kind: "HostVolume"}
	return overTheWire(&volume)
}

func randomAlpha(seed int) *HostVolume {
	var volume HostVolume
	filler(seed).Fill(&volume)
	volume.TypeMeta = metav1.TypeMeta{APIVersion: "raftup.dev/v1alpha1", Kind: "HostVolume"}
	return overTheWire(&volume)
}

func text[T any](value T) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func overTheWire[T any](value *T) *T {
	var decoded T
	if err := json.Unmarshal([]byte(text(value)), &decoded); err != nil {
		panic(err)
	}
	return &decoded
}

func mustToV1(t *testing.T, volume *HostVolume) *v1.HostVolume {
	t.Helper()
	converted, err := ToV1(overTheWire(volume))
	if err != nil {
		t.Fatalf("%v\n%s", err, text(volume))
	}
	return overTheWire(converted)
}

func assertSame[T any](t *testing.T, seed int, got, want T) {
	t.Helper()
	if text(got) != text(want) {
		t.Fatalf("seed %d:\n got %s\nwant %s", seed, text(got), text(want))
	}
}

func TestV1RoundTrips(t *testing.T) {
	for seed := range seeds {
		volume := randomV1(seed)
		assertSame(t, seed, mustToV1(t, FromV1(volume)), randomV1(seed))
		assertSame(t, seed, volume, randomV1(seed))
	}
}

func TestV1alpha1RoundTrips(t *testing.T) {
	for seed := range seeds {
		assertSame(t, seed, FromV1(mustToV1(t, randomAlpha(seed))), randomAlpha(seed))
	}
}

func TestEditThroughV1alpha1KeepsV1Fields(t *testing.T) {
	for seed := range seeds {
		original, edit := randomV1(seed), randomAlpha(seed+seeds)
		old := FromV1(original)
		old.Spec = edit.Spec
		switch seed % 3 {
		case 1: // As kubectl replace does.
			old.Annotations = nil
		case 2: // As a write to the status does.
			old.Status = edit.Status
		}
		edited := mustToV1(t, old)
		assertSame(t, seed, edited.Spec.NodeSelector, original.Spec.NodeSelector)
		assertSame(t, seed, edited.Spec.ReclaimPolicy, original.Spec.ReclaimPolicy)
		assertSame(t, seed, edited.Spec.StorageClassName, original.Spec.StorageClassName)
		assertSame(t, seed, edited.Spec.ClaimRef, original.Spec.ClaimRef)
		assertSame(t, seed, FromV1(edited).Spec, edit.Spec)
	}
}

func TestEditThroughV1WinsOverCarriedFields(t *testing.T) {
	for seed := range seeds {
		stored := mustToV1(t, randomAlpha(seed))
		stored.Spec = randomV1(seed + seeds).Spec
		assertSame(t, seed, mustToV1(t, FromV1(stored)).Spec, stored.Spec)
	}
}

func TestSecondAttachmentModeSurvivesAnEditInV1(t *testing.T) {
	block := Capability{v1.SingleNodeSingleWriter, BlockDevice}
	stored := mustToV1(t, &HostVolume{Spec: HostVolumeSpec{Capabilities: []Capability{{v1.SingleNodeWriter, FileSystem}, block}}})
	assertSame(t, 0, stored.Spec.AccessModes, []v1.AccessMode{v1.SingleNodeWriter})
	stored.Spec.AccessModes = []v1.AccessMode{v1.SingleNodeReaderOnly}
	assertSame(t, 0, FromV1(stored).Spec.Capabilities, []Capability{{v1.SingleNodeReaderOnly, FileSystem}, block})
}

func TestDamagedAnnotations(t *testing.T) {
	for field, damaged := range map[string]string{
		"nodeSelector": "{", "claimRef": "null", "reclaimPolicy": "Shred", "volumeMode": "Tape",
		"storageClassName": strings.Repeat("x", 254), "fromTheFuture": "1",
	} {
		meta := metav1.ObjectMeta{Annotations: map[string]string{V1FieldPrefix + field: damaged, V1alpha1FieldsAnnotation: damaged}}
		if _, err := ToV1(&HostVolume{ObjectMeta: meta}); err == nil || !strings.Contains(err.Error(), V1FieldPrefix+field) {
			t.Errorf("%s: error %v does not name the annotation", field, err)
		}
		if old := FromV1(&v1.HostVolume{ObjectMeta: meta}); old.Annotations != nil {
			t.Errorf("%s: annotations %v were passed on", field, old.Annotations)
		}
	}
}

func TestSizes(t *testing.T) {
	for size, want := range map[Size]int64{"10GiB": 10 << 30, "20G": 20e9, "1Gi": 1 << 30, "5 KB": 5000, "1.5KiB": 1536, "0.5B": 1, "1EiB": 1 << 60} {
		if got, err := size.Quantity(); err != nil || got.Value() != want {
			t.Errorf("%s = %v, %v; want %d", size, got, err, want)
		}
	}
	for _, size := range []Size{"GiB", "-1G", "1e9", "2EiB", "99999999999999999999999999Ei", "1kiB", "1G\n", "1m"} {
		if got, err := size.Quantity(); err == nil {
			t.Errorf("%q was read as %v", size, got)
		}
	}
}
