package bench

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/operator/conversion"
	"raftup.dev/raftup/test/harness"
)

const (
	convertedVolumes = 5000
	v1Volumes        = "/apis/raftup.dev/v1/namespaces/default/hostvolumes"
	alphaVolumes     = "/apis/raftup.dev/v1alpha1/namespaces/default/hostvolumes"
	operatorServices = "/api/v1/namespaces/raftup-system/services/"
)

// BenchmarkOperator reports the time inside the webhook, by its own metrics, for
// 5,000 stored volumes, and the operator's memory.
func BenchmarkOperator(b *testing.B) {
	c := harness.Create(b)
	api := c.Client.Discovery().RESTClient()
	harness.Eventually(b, "conversion", func() error {
		return api.Post().AbsPath(alphaVolumes).Param("dryRun", "All").SetHeader("Content-Type", "application/json").
			Body([]byte(`{"apiVersion":"raftup.dev/v1alpha1","kind":"HostVolume","metadata":{"name":"probe"}}`)).Do(b.Context()).Error()
	})
	b.ReportMetric(operatorMemory(b, c), "idle-PSS-MiB")

	stored := storePendingVolumes(b, c)
	b.ReportMetric(operatorMemory(b, c), "5000-volumes-PSS-MiB")

	// The API server sends a review for each object as it fills its cache, which it does again when the CRD changes.
	seconds, objects := webhookWork(b, c, func() {
		harness.Must(b, api.Patch(types.MergePatchType).AbsPath("/api/v1/namespaces/raftup-system/secrets/raftup-operator-certificates").
			Body([]byte(`{"metadata":{"annotations":{"raftup.dev/rotate":"now"}}}`)).Do(b.Context()).Error())
		before := operatorMetric(b, c, "raftup_conversion_objects_total")
		harness.Eventually(b, "every volume's conversion", func() error {
			if err := api.Get().AbsPath(alphaVolumes).Param("limit", "1").Do(b.Context()).Error(); err != nil {
				return err
			}
			if done := operatorMetric(b, c, "raftup_conversion_objects_total") - before; done < convertedVolumes {
				return fmt.Errorf("%.0f are done", done)
			}
			return nil
		})
	})
	b.ReportMetric(seconds/objects*convertedVolumes, "5000-single-reviews-s")

	for _, count := range []int{convertedVolumes / 5, convertedVolumes} {
		seconds, _ := webhookWork(b, c, func() { convertBatch(b, c, stored[:count]) })
		b.ReportMetric(seconds, fmt.Sprintf("batch-of-%d-s", count))
	}
	b.ReportMetric(0, "ns/op")
}

// storePendingVolumes returns the volumes once the operator has written their status.
func storePendingVolumes(b *testing.B, c *harness.Cluster) []runtime.RawExtension {
	api := c.Client.Discovery().RESTClient()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range convertedVolumes {
		group.Go(func() error {
			body, err := json.Marshal(v1.HostVolume{
				TypeMeta:   metav1.TypeMeta{APIVersion: v1.GroupVersion.String(), Kind: "HostVolume"},
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("volume-", i)},
				Spec: v1.HostVolumeSpec{
					NodeName:      "nowhere",
					NodeSelector:  &metav1.LabelSelector{MatchLabels: map[string]string{"disk": "fast"}},
					Capacity:      v1.Capacity{Min: new(resource.MustParse("10Gi")), Max: new(resource.MustParse("20G"))},
					Parameters:    map[string]string{"mode": "0750"},
					ReclaimPolicy: v1.ReclaimRetain,
				},
			})
			if err != nil {
				return err
			}
			return api.Post().AbsPath(v1Volumes).SetHeader("Content-Type", "application/json").Body(body).Do(b.Context()).Error()
		})
	}
	harness.Must(b, group.Wait())
	var list metav1.List
	harness.Eventually(b, "every volume's status", func() error {
		body, err := api.Get().AbsPath(v1Volumes).DoRaw(b.Context())
		if pending := strings.Count(string(body), `"phase":"Pending"`); err != nil || pending < convertedVolumes {
			return fmt.Errorf("%d have one (%w)", pending, err)
		}
		return json.Unmarshal(body, &list)
	})
	return list.Items
}

// convertBatch sends one review through the Service.
func convertBatch(b *testing.B, c *harness.Cluster, objects []runtime.RawExtension) {
	review := apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "ConversionReview"},
		Request:  &apiextensionsv1.ConversionRequest{UID: "benchmark", DesiredAPIVersion: "raftup.dev/v1alpha1", Objects: objects},
	}
	body, err := json.Marshal(review)
	harness.Must(b, err)
	body, err = c.Client.Discovery().RESTClient().Post().
		AbsPath(operatorServices + "https:raftup-operator:conversion-webhook/proxy" + conversion.Path).Body(body).DoRaw(b.Context())
	harness.Must(b, err)
	harness.Must(b, json.Unmarshal(body, &review))
	if len(review.Response.ConvertedObjects) != len(objects) {
		b.Fatalf("%d of %d were converted: %s", len(review.Response.ConvertedObjects), len(objects), review.Response.Result.Message)
	}
}

func webhookWork(b *testing.B, c *harness.Cluster, work func()) (seconds, objects float64) {
	const duration, count = `raftup_conversion_duration_seconds_sum{result="Success"}`, "raftup_conversion_objects_total"
	seconds, objects = operatorMetric(b, c, duration), operatorMetric(b, c, count)
	work()
	return operatorMetric(b, c, duration) - seconds, operatorMetric(b, c, count) - objects
}

func operatorMetric(b *testing.B, c *harness.Cluster, series string) float64 {
	page, err := c.Client.Discovery().RESTClient().Get().AbsPath(operatorServices + "raftup-operator:metrics/proxy/metrics").DoRaw(b.Context())
	harness.Must(b, err)
	return numberAfter(b, string(page), "\n"+series+" ")
}

// operatorMemory counts a share of the executable's pages, which the cluster's other processes also map.
func operatorMemory(b *testing.B, c *harness.Cluster) float64 {
	const script = `for p in /proc/[0-9]*; do case $(tr '\0' ' ' < $p/cmdline) in "/opt/raftup/bin/raftup operator run"*) cat $p/smaps_rollup;; esac; done; true`
	rollup := c.Shell("control-plane", script).OK(b)
	b.Logf("the operator's private memory is %.0f MiB", numberAfter(b, rollup, "\nPss_Anon:")/1024)
	return numberAfter(b, rollup, "\nPss:") / 1024
}

func numberAfter(b *testing.B, text, label string) float64 {
	_, rest, found := strings.Cut(text, label)
	if !found {
		b.Fatalf("no %q in:\n%s", label, text)
	}
	number, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	harness.Must(b, err)
	return number
}
