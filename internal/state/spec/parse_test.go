package spec

import (
	"fmt"
	"strings"
	"testing"
)

// checkParser compares printed results. A want that starts with "!" is part of an error.
func checkParser[T any](t *testing.T, parse func(string) (T, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got, err := parse(text)
		if message, fails := strings.CutPrefix(want, "!"); fails {
			if err == nil || !strings.Contains(err.Error(), message) {
				t.Errorf("%q: got the error %v, want %q", text, err, message)
			}
		} else if err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestParsePort(t *testing.T) {
	checkParser(t, func(text string) (string, error) {
		port, err := ParsePort(text)
		return fmt.Sprintf("%s %d %d %s", port.Address, port.HostPort, port.NodePort, port.Protocol), err
	}, map[string]string{
		"8080:30080":        "127.0.0.1 8080 30080 tcp",
		"80":                "127.0.0.1 80 80 tcp",
		"0.0.0.0:53:54/UDP": "0.0.0.0 53 54 udp",
		"[::1]:1:65535/tcp": "::1 1 65535 tcp",
		"localhost:1:2":     "127.0.0.1 1 2 tcp",
		"::1:80:80":         "!brackets",
		"example.com:80:80": "!not an IP address",
		"0:80":              "!from 1 to 65535",
		"80:65536":          "!from 1 to 65535",
		"80-90:80-90":       "!not a port number",
		"80:80/sctp":        "!tcp or udp",
		"":                  "!write [IP:]HOST:NODE",
	})
}

func TestParseMount(t *testing.T) {
	checkParser(t, ParseMount, map[string]string{
		"./a b:/data/":             "{./a b /data false false}",
		"/a:b:/data:ro":            "{/a:b /data true false}",
		"/a:/var/lib/kubelet/x:rw": "{/a /var/lib/kubelet/x false false}",
		"/a":                       "!write HOST:NODE",
		"/a:data":                  "!absolute",
		"/a:/data:z":               "!write HOST:NODE",
		"/a:/":                     "!needs",
		"/a:/data/../var":          "!needs",
		"/a:/opt/raftup/bin":       "!needs",
	})
}

func TestParseSizes(t *testing.T) {
	checkParser(t, ParseMemory, map[string]string{
		"2g": "2Gi", "2G": "2Gi", "2Gi": "2Gi", "2GiB": "2Gi", "2 GB": "2Gi", "1.5g": "1536Mi", "512m": "512Mi", "2147483648": "2Gi",
		"2048": "!with the unit", "64Mi": "!at least 128Mi", "0": "!at least", "-1Gi": "!not an amount", "1,5g": "!not an amount",
		"2x": "!not an amount", "Gi": "!not an amount", "99999999999999999999Ti": "!at most",
	})
	checkParser(t, ParseCPUs, map[string]string{
		"2": "2", "0.5": "500m", ".25": "250m", "1500m": "1500m",
		"0": "!at least", "2m": "!at least", "-1": "!not a number", "two": "!not a number", "2g": "!not a number",
		"99999999999999999999999": "!at most",
	})
}

func TestParseLabelsAndTaints(t *testing.T) {
	checkParser(t, func(text string) (string, error) {
		key, value, err := ParseLabel(text)
		return key + " " + value, err
	}, map[string]string{"example.com/a=b": "example.com/a b", "a=": "a ", "a": "!KEY=VALUE", "a b=c": "!key", "a=b,c=d": "!value"})
	checkParser(t, func(text string) (string, error) {
		taint, err := ParseTaint(text)
		return taint.ToString(), err
	}, map[string]string{"a=b:NoSchedule": "a=b:NoSchedule", "a:NoExecute": "a:NoExecute", "a=b": "!EFFECT", "a:never": "!NoSchedule", ":NoSchedule": "!key"})
}
