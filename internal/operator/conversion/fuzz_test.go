package conversion

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/test/fuzz"
)

const (
	richOldVolume = `{"apiVersion":"raftup.dev/v1alpha1","kind":"HostVolume","metadata":{"name":"a","annotations":{"v1.conversion.raftup.dev/reclaimPolicy":"Retain",` +
		`"v1.conversion.raftup.dev/capacity.min":"1e9"}},"spec":{"capacityMin":"1GB","capacityMax":"1.5 GiB","parameters":{"a":"b"},` +
		`"capabilities":[{"accessMode":"single-node-writer","attachmentMode":"block-device"},{"accessMode":"single-node-writer","attachmentMode":"file-system"}]},` +
		`"status":{"state":"ready","capacity":"1Gi"}}`
	richNewVolume = `{"apiVersion":"raftup.dev/v1","kind":"HostVolume","metadata":{"name":"b"},"spec":{"capacity":{"min":"1500m","max":"1e9"},` +
		`"nodeSelector":{"matchLabels":{"a":"b"}},"claimRef":{"name":"c","uid":"u"},"storageClassName":"sized"},"status":{"phase":"Ready","used":"1Ki"}}`
)

// FuzzReview wants a review in reply to anything, with every object in the version that was asked for, or none.
func FuzzReview(f *testing.F) {
	fuzz.Check(f, 1500, []string{reviewOf(versionV1, oldVolume, richOldVolume), reviewOf(versionV1alpha1, richNewVolume, oldVolume)}, func(t *testing.T, body string) {
		_, response := post(t, body)
		if response.Result.Status != metav1.StatusSuccess {
			if len(response.ConvertedObjects) > 0 || response.Result.Message == "" {
				t.Fatalf("the failure is %+v", response)
			}
			return
		}
		request, err := readReview(strings.NewReader(body), 0)
		if err != nil || !json.Valid([]byte(body)) || len(request.objects) != len(response.ConvertedObjects) {
			t.Fatalf("got %d objects (%v)", len(response.ConvertedObjects), err)
		}
		for _, object := range response.ConvertedObjects {
			var head header
			if err := json.Unmarshal(object.Raw, &head); err != nil || head.APIVersion != request.desired {
				t.Fatalf("got %s (%v)", object.Raw, err)
			}
		}
	})
}

// FuzzRoundTrip wants what a client wrote in v1alpha1 to mean the same after it has been read and written back.
func FuzzRoundTrip(f *testing.F) {
	fuzz.Check(f, 1500, []string{oldVolume, richOldVolume}, func(t *testing.T, written string) {
		if json.Unmarshal([]byte(written), new(header)) != nil {
			return
		}
		stored, err := upgrade([]byte(written))
		if err != nil {
			return
		}
		read, err := downgrade(stored)
		if err != nil {
			t.Fatalf("%s cannot be read: %v", stored, err)
		}
		storedAgain, err := upgrade(read)
		var first, second v1.HostVolume
		if err != nil || decode(stored, &first) != nil || decode(storedAgain, &second) != nil || !equality.Semantic.DeepEqual(first.Spec, second.Spec) {
			t.Fatalf("%s became %s (%v)", stored, storedAgain, err)
		}
	})
}
