package loadbalancer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
)

func TestAddressesOnTheLAN(t *testing.T) {
	pool, err := spec.ParseAddressRange("192.0.2.10-192.0.2.12")
	testnet.Must(t, err)
	// Each Service is "published/requested", the oldest first. Each outcome is the last byte or "-", and a reason.
	for _, c := range []struct {
		name           string
		pool           spec.AddressRange
		services, want []string
	}{
		{"a request goes before the rest", pool, []string{"/", "/192.0.2.10", "/192.0.2.12"}, []string{"11", "10", "12"}},
		{"a request takes no address away", pool, []string{"/192.0.2.10", "192.0.2.10/", "192.0.2.11/"}, []string{"12 AddressUnavailable", "10", "11"}},
		{"a new request moves the Service", pool, []string{"192.0.2.10/192.0.2.12", "192.0.2.11/", "/"}, []string{"12", "11", "10"}},
		{"two holders gave out one address", pool, []string{"192.0.2.10/", "192.0.2.10/", "192.0.2.11/"}, []string{"10", "12", "11"}},
		{"a full range", pool, []string{"127.77.0.5/", "192.0.2.10/", "192.0.2.11/", "192.0.2.12/"}, []string{"- AddressRangeFull", "10", "11", "12"}},
		{"no range", spec.AddressRange{}, []string{"127.77.0.5/"}, []string{"- NoAddressRange"}},
	} {
		var services []*corev1.Service
		for i, text := range c.services {
			service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i), CreationTimestamp: metav1.Unix(int64(i+1), 0)}}
			published, requested, _ := strings.Cut(text, "/")
			service.Spec.LoadBalancerIP, service.Status.LoadBalancer.Ingress = requested, []corev1.LoadBalancerIngress{{IP: published}}
			services = append(services, service)
		}
		slices.Reverse(services)
		var got []string
		for _, a := range assign(services, c.pool) {
			outcome := "-"
			if a.address.IsValid() {
				outcome = fmt.Sprint(a.address.As4()[3])
			}
			for _, problem := range a.problems {
				outcome += " " + problem.reason
			}
			got = append(got, outcome)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
