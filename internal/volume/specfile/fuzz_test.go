package specfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzSpecFile wants any volume that is read to be read the same from `kubectl get -o json`.
func FuzzSpecFile(f *testing.F) {
	fuzz.Check(f, 2000, []string{
		string(exampleHCL), string(exampleJSON), string(exampleYAML),
		"name = \"a\"\nnode_id = \"n\"\nhost_path = \"/srv/a\"\ncapacity = 1024\nparameters = { a = <<END\nb\nEND\n}\n",
		"apiVersion: raftup.dev/v1alpha1\nkind: HostVolume\nmetadata: {name: &a a, labels: {b: *a}}\n" +
			"spec: {pluginID: ext4, capacityMin: 1GiB, capabilities: [{attachmentMode: block-device}]}\n",
	}, func(t *testing.T, input string) {
		hv, err := Read("-", strings.NewReader(input))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "standard input") {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		hv.SetGroupVersionKind(v1.GroupVersion.WithKind("HostVolume"))
		data, _ := json.Marshal(hv)
		again, err := parse(data)
		if err != nil || again.Name != hv.Name || !equality.Semantic.DeepEqual(again.Spec, hv.Spec) {
			t.Fatalf("%s reads as %+v (%v)", data, again, err)
		}
	})
}

// FuzzNomadString wants a parameter to reach its plugin as it was written, with nothing in it evaluated.
func FuzzNomadString(f *testing.F) {
	fuzz.Check(f, 1000, []string{"${meta.rack}", "100%{a}", "$$ %% ${~ a}", `C:\data "é"`}, func(t *testing.T, value string) {
		// HCL has its own escapes, and composes accents.
		if strings.ContainsFunc(value, func(char rune) bool { return !unicode.IsPrint(char) || char == unicode.ReplacementChar }) ||
			strings.Contains(value, "$${") || strings.Contains(value, "%%{") || !norm.NFC.IsNormalString(value) {
			return
		}
		for _, form := range []string{
			"name = \"a\"\nplugin_id = \"own\"\nparameters {\nkey = %q\n}\n",
			`{"name": "a", "plugin_id": "own", "parameters": {"key": %q}}`,
		} {
			if hv, err := parse(fmt.Appendf(nil, form, value)); err != nil || hv.Spec.Parameters["key"] != value {
				t.Fatalf("%q gives %+v (%v)", form, hv, err)
			}
		}
	})
}

// FuzzObjectName wants a name that Kubernetes takes, and that stands for itself.
func FuzzObjectName(f *testing.F) {
	fuzz.Check(f, 500, []string{"database", "My_Data.01", strings.Repeat("a_", 30)}, func(t *testing.T, name string) {
		if got := ObjectName(name); name != "" && !strings.Contains(name, "/") && (len(validation.IsDNS1123Subdomain(got)) > 0 || ObjectName(got) != got) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestSmallFileCannotTakeMuchMemory(t *testing.T) {
	for want, text := range map[string]string{
		"counting aliases": "kind: HostVolume\nspec: [&a " + strings.Repeat("a", 100_000) + strings.Repeat(", *a", 5000) + "]",
		"nested":           "name = " + strings.Repeat("!", 250_000) + "1",
	} {
		fuzz.Frugal(t, 300<<20, func() {
			if _, err := Read("-", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q, got %.200v", want, err)
			}
		})
	}
}
