package release

import "testing"

func TestKubernetesIsNeitherDowngradedNorSkipped(t *testing.T) {
	for stored, runs := range map[string]bool{
		"v1.9.0": false, "v1.35.9": false, "v0.37.0": false, "v1.36.0": true, "v1.37.0": true, "v1.37.9": true,
		"v1.38.0-alpha.1": false, "v1.100.0": false, "v2.0.0": false, "": false,
	} {
		if err := checkRuns("v1.37.2", stored); (err == nil) != runs {
			t.Errorf("v1.37.2 on the data of %q: %v", stored, err)
		}
	}
}
