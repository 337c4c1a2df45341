package cli

import (
	"strings"
	"testing"
)

func TestEveryWaitTakesATimeout(t *testing.T) {
	for _, path := range []string{
		"create", "start", "stop", "delete", "node add", "node remove", "node start", "node stop",
		"enroll", "unenroll", "load-image", "volume create", "volume register", "volume resize", "volume delete",
	} {
		cmd, _, err := NewCommand().Find(strings.Fields(path))
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Flags().Set("timeout", "20m"); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		for _, bad := range []string{"-1s", "90", ""} {
			if err := cmd.Flags().Set("timeout", bad); err == nil || !strings.Contains(err.Error(), "such as 90s") {
				t.Errorf("%s --timeout %q: %v", path, bad, err)
			}
		}
	}
}
