package kubebuild

import (
	"fmt"
	"strings"
	"testing"
)

func newer() string { return fmt.Sprintf("v1.%d.0", Minor(BuiltIn().Version)+1) }

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]string{"1.34": "v1.34", "v1.33.0": "v1.33.0", " V1.34.12\n": "v1.34.12", BuiltIn().Version: BuiltIn().Version} {
		if got, err := ParseVersion(text); got != want || err != nil {
			t.Errorf("%q gives %q (%v), want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"", "1", "latest", "2.34", "1.034", "1.34.", "1.34.01", "1.34.0-rc.1", "1.34/../x", "1.32.9", newer()} {
		if got, err := ParseVersion(text); err == nil {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestKubernetesIsNeitherDowngradedNorSkipped(t *testing.T) {
	for data, refusal := range map[string]string{
		"v1.34.0": "", "v1.35.0": "", "v1.35.9": "",
		"v1.33.9": "Kubernetes v1.34", "v1.9.0": "one minor version at a time", "v1.36.0-alpha.1": "cannot go back",
		newer(): "use a newer raftup", "v2.0.0": "cannot be read", "": "cannot be read",
	} {
		if err := CheckStep(data, "v1.35.2"); (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("v1.35.2 on the data of %q: %v, want %q", data, err, refusal)
		}
	}
}
