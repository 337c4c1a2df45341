package conversion

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	oldVolume = `{"apiVersion":"raftup.dev/v1alpha1","kind":"HostVolume","metadata":{"name":"old","newField":1},"spec":{"capacityMin":"10GiB"}}`
	newVolume = `{"apiVersion":"raftup.dev/v1","kind":"HostVolume","metadata":{"name":"new"},"spec":{"capacity":{"min":"20G"}}}`
)

func reviewOf(desired string, objects ...string) string {
	return fmt.Sprintf(`{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1","request":{"uid":"u-1","desiredAPIVersion":%q,"objects":[%s]}}`,
		desired, strings.Join(objects, " ,\n "))
}

func post(t *testing.T, body string) (int, *apiextensionsv1.ConversionResponse) {
	t.Helper()
	recorder := httptest.NewRecorder()
	NewHandler(logr.Discard(), prometheus.NewRegistry()).ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, Path, strings.NewReader(body)))
	var reply apiextensionsv1.ConversionReview
	if err := json.Unmarshal(recorder.Body.Bytes(), &reply); err != nil || reply.Kind != reviewKind || reply.APIVersion != reviewVersion || reply.Response == nil {
		t.Fatalf("the reply is no review (%v): %.300s", err, recorder.Body)
	}
	return recorder.Code, reply.Response
}

func TestBatchMayMixVersions(t *testing.T) {
	for desired, sizes := range map[string][]string{
		versionV1:       {`"min":"10Gi"`, `"min":"20G"`},
		versionV1alpha1: {`"capacityMin":"10GiB"`, `"capacityMin":"20GB"`},
	} {
		code, response := post(t, reviewOf(desired, oldVolume, newVolume))
		if code != http.StatusOK || response.UID != "u-1" || response.Result.Status != metav1.StatusSuccess || len(response.ConvertedObjects) != 2 {
			t.Fatalf("to %s: %d %+v", desired, code, response)
		}
		for i, object := range response.ConvertedObjects {
			if text := string(object.Raw); !strings.Contains(text, `"apiVersion":"`+desired+`"`) || !strings.Contains(text, sizes[i]) {
				t.Errorf("to %s: object %d is %s", desired, i, text)
			}
		}
	}
}

func TestBadReviewsGetAFailure(t *testing.T) {
	good := reviewOf(versionV1alpha1, newVolume)
	with := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for name, test := range map[string]struct {
		body, uid, message string
		code               int32
	}{
		"unknown desired version": {reviewOf("raftup.dev/v9", newVolume), "u-1", `"raftup.dev/v9"`, 400},
		"unknown object version":  {with(`"raftup.dev/v1"`, `"raftup.dev/v2"`), "u-1", `"raftup.dev/v2"`, 400},
		"wrong kind":              {with("HostVolume", "Pod"), "u-1", `"Pod"`, 400},
		"wrong review":            {with("ConversionReview", "AdmissionReview"), "u-1", "AdmissionReview", 400},
		"null object":             {reviewOf(versionV1, oldVolume, "null"), "u-1", "object 1", 400},
		"wrong type":              {with(`"spec":{`, `"spec":{"plugin":7,`), "u-1", "plugin", 400},
		"unknown field":           {with(`"spec":{`, `"spec":{"speed":7,`), "u-1", "spec.speed", 400},
		"bad size":                {reviewOf(versionV1, strings.Replace(oldVolume, "10GiB", "lots", 1)), "u-1", "capacityMin", 400},
		"endless quantity":        {with("20G", "1e-999999999"), "u-1", "out of range", 400},
		"deep nesting":            {reviewOf(versionV1, strings.Repeat("[", 100_000)), "u-1", "malformed", 400},
		"cut off":                 {good[:len(good)-20], "u-1", "malformed", 400},
		"trailing text":           {good + "{}", "u-1", "more follows", 400},
		"too long":                {with(`"new"`, `"`+strings.Repeat("x", maxReviewBytes)+`"`), "u-1", "64 MiB", 413},
		"too many":                {reviewOf(versionV1, strings.Repeat("{},", maxObjects)+"{}"), "u-1", "200000 objects", 413},
		"no request":              {`{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1"}`, "", "request.uid", 400},
		"empty":                   {"", "", "malformed", 400},
		"not JSON":                {"hello", "", "malformed", 400},
	} {
		t.Run(name, func(t *testing.T) {
			code, response := post(t, test.body)
			result := response.Result
			if string(response.UID) != test.uid || result.Status != metav1.StatusFailure || result.Code != test.code ||
				!strings.Contains(result.Message, test.message) || len(response.ConvertedObjects) != 0 {
				t.Errorf("uid %q, result %+v, %d objects", response.UID, result, len(response.ConvertedObjects))
			}
			if (code == http.StatusOK) != (test.uid != "") {
				t.Errorf("HTTP status %d", code)
			}
		})
	}
}

func FuzzEveryBodyGetsAReview(f *testing.F) {
	f.Add(reviewOf(versionV1, oldVolume, newVolume))
	f.Add(reviewOf(versionV1alpha1, oldVolume, newVolume))
	f.Fuzz(func(t *testing.T, body string) {
		if _, response := post(t, body); response.Result.Status == "" {
			t.Errorf("no result: %+v", response)
		}
	})
}
