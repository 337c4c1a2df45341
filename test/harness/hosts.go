package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// AddHosts makes a name lead to some addresses until the test ends. Only the run's own mount namespace sees that.
func AddHosts(t testing.TB, name string, addresses ...string) {
	t.Helper()
	hosts, err := os.ReadFile("/etc/hosts")
	Must(t, err)
	for _, address := range addresses {
		hosts = fmt.Appendf(hosts, "\n%s %s\n", address, name)
	}
	file := filepath.Join(t.TempDir(), "hosts")
	Must(t, os.WriteFile(file, hosts, 0o644))
	Must(t, unix.Mount(file, "/etc/hosts", "", unix.MS_BIND, ""))
	t.Cleanup(func() { Must(t, unix.Unmount("/etc/hosts", unix.MNT_DETACH)) })
}
