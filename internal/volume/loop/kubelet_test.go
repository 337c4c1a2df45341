package loop

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestKubeletsDeviceDoesNotOutliveItsNode(t *testing.T) {
	image := filepath.Join(t.TempDir(), "volume.img")
	if err := os.WriteFile(image, make([]byte, 4096), 0o600); err != nil {
		t.Fatal(err)
	}
	device, err := Open(image, false)
	if err != nil {
		t.Fatal(err)
	}
	// This is what the kubelet does, in a mount namespace that then ends.
	output, err := exec.Command("unshare", "--mount", "sh", "-ec", `mount -t tmpfs node /var/lib
		dir=/var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices/hv-1/dev
		mkdir -p $dir; touch $dir/pod; mount --bind $0 $dir/pod; losetup --find --show $dir/pod`, device.Name()).CombinedOutput()
	device.Close()
	if err != nil {
		t.Fatal(err, string(output))
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		FreeOrphans()
		left, err := Find(image)
		if len(left) == 0 && err == nil {
			return
		}
		for _, device := range left {
			device.Close()
		}
		if time.Now().After(deadline) {
			_ = exec.Command("losetup", "--detach", strings.TrimSpace(string(output))).Run()
			t.Fatal("the volume's device is still attached:", err)
		}
	}
}
