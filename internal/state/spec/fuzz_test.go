package spec

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/test/fuzz"
)

// checkSpelling wants whatever is accepted to mean the same when it is written
// out again, and when it has been stored in the cluster's description.
func checkSpelling[T any](f *testing.F, parse func(string) (T, error), spell func(T) string, examples ...string) {
	fuzz.Check(f, 1000, examples, func(t *testing.T, input string) {
		value, err := parse(input)
		if err != nil {
			return
		}
		if again, err := parse(spell(value)); err != nil || spell(again) != spell(value) {
			t.Fatalf("%q reads as %v (%v)", spell(value), again, err)
		}
		var stored T
		if data, err := json.Marshal(value); err != nil || json.Unmarshal(data, &stored) != nil || spell(stored) != spell(value) {
			t.Fatalf("%q is stored as %s (%v)", spell(value), data, err)
		}
	})
}

func spellPort(port Port) string {
	return fmt.Sprintf("%s:%d/%s", netip.AddrPortFrom(port.Address, port.HostPort), port.NodePort, port.Protocol)
}

var portExamples = []string{"80", "8080:30080", "localhost:53:53/udp", "0.0.0.0:1:65535/TCP", "[::1]:80:80", "[fe80::1%eth0]:80:80"}

func FuzzPort(f *testing.F) { checkSpelling(f, ParsePort, spellPort, portExamples...) }

// FuzzPortSelector wants the words that add a port to remove it.
func FuzzPortSelector(f *testing.F) {
	fuzz.Check(f, 1000, portExamples, func(t *testing.T, input string) {
		selector, selectorErr := ParsePortSelector(input)
		if port, err := ParsePort(input); err == nil && (selectorErr != nil || !selector.Matches(port)) {
			t.Fatalf("%v (%v) does not select %v", selector, selectorErr, port)
		}
		if again, err := ParsePortSelector(selector.String()); selectorErr == nil && (err != nil || again != selector) {
			t.Fatalf("%v reads as %v (%v)", selector, again, err)
		}
	})
}

func FuzzMount(f *testing.F) {
	checkSpelling(f, ParseMount, func(mount Mount) string {
		return mount.HostPath + ":" + mount.NodePath + map[bool]string{true: ":ro", false: ":rw"}[mount.ReadOnly]
	}, "./data:/data", "/a:b:/mnt/../srv/:ro", "~/src:/usr/src:rw")
}

func FuzzTaint(f *testing.F) {
	checkSpelling(f, ParseTaint, func(taint corev1.Taint) string { return taint.ToString() }, "gpu=true:NoSchedule", "example.com/a:NoExecute")
}

func FuzzRange(f *testing.F) {
	checkSpelling(f, ParseRange, netip.Prefix.String, "10.244.0.0/16", " 192.168.1.7/23", "fd00::/64")
}

func FuzzCPUs(f *testing.F) {
	checkSpelling(f, ParseCPUs, func(cpus *resource.Quantity) string { return fmt.Sprint(cpus.MilliValue(), "m") }, "2", "0.5", "500m", "8192")
}

func FuzzMemory(f *testing.F) {
	checkSpelling(f, ParseMemory, (*resource.Quantity).String, "512m", "1.5 GiB", "2Gi", "134217728", "64t")
}

func TestLongListsAreRefused(t *testing.T) {
	for _, c := range []Cluster{{Ports: make([]Port, maxListed+1)}, {NodeDefaults: NodeSettings{Mounts: make([]Mount, maxListed+1)}}} {
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), "at most 1000") {
			t.Errorf("got %v", err)
		}
	}
}
