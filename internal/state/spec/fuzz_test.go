package spec

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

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

func FuzzAddressRange(f *testing.F) {
	checkSpelling(f, ParseAddressRange, AddressRange.String, "192.168.1.240-192.168.1.250", " 10.0.0.7 - 10.0.0.9", "192.168.1.240/28", "10.0.0.0/31", "10.0.0.7")
}

// FuzzLabel wants no label that the API server would refuse.
func FuzzLabel(f *testing.F) {
	fuzz.Check(f, 1000, []string{"rack=a", "example.com/gpu="}, func(t *testing.T, input string) {
		key, value, err := ParseLabel(input)
		if err == nil && (key+"="+value != input || len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0) {
			t.Fatalf("accepted %q and %q", key, value)
		}
	})
}

// FuzzArg wants an argument to be one flag, and the same once it is stored.
func FuzzArg(f *testing.F) {
	fuzz.Check(f, 1000, []string{"--v=2", "--audit-log-path=-", "--profiling"}, func(t *testing.T, arg string) {
		if ValidateArg(arg) != nil {
			return
		}
		var stored string
		data, err := json.Marshal(arg)
		if err != nil || json.Unmarshal(data, &stored) != nil || stored != arg || arg[:2] != "--" || strings.ContainsAny(arg[2:3], "-= ") || strings.Contains(arg, "\x00") {
			t.Fatalf("it is stored as %s (%v)", data, err)
		}
	})
}

// FuzzAuthorization wants some authorizer always, and every argument about something else to be passed on.
func FuzzAuthorization(f *testing.F) {
	fuzz.Check(f, 1000, []string{
		"--v=2\n--authorization-mode=Node,Webhook\n--authorization_webhook_config_file=/a\n--authorization-webhook-cache-authorized-ttl=1m",
		"--authorization-config=/a\n--profiling", "--authorization-mode=", "-_authorization-mode",
	}, func(t *testing.T, input string) {
		args := strings.Split(input, "\n")
		got, err := Kubernetes{APIServerArgs: args}.Authorization()
		if err != nil {
			return
		}
		unrelated := func(args []string) []string {
			return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--authorization") })
		}
		again, err := Kubernetes{APIServerArgs: got.OtherArgs}.Authorization()
		if got.ConfigFile == "" && len(got.Modes) == 0 || !slices.Equal(unrelated(got.OtherArgs), unrelated(args)) || err != nil || !slices.Equal(again.OtherArgs, got.OtherArgs) {
			t.Fatalf("got %+v, and then %+v (%v)", got, again, err)
		}
	})
}

func TestLongListsAreRefused(t *testing.T) {
	for _, c := range []Cluster{{Ports: make([]Port, maxListed+1)}, {NodeDefaults: NodeSettings{Mounts: make([]Mount, maxListed+1)}}} {
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), "at most 1000") {
			t.Errorf("got %v", err)
		}
	}
}
