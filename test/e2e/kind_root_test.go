package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/test/harness"
)

// withFakeKVM runs its arguments with a /dev of their own, in which kvm is the device zero.
const withFakeKVM = `mount --make-rslave /dev && dev=$(mktemp -d) && mount -t tmpfs -o mode=755 tmpfs "$dev" && mount --make-private "$dev" &&
	mkdir "$dev/net" && cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/kmsg /dev/tty "$dev" && cp -a /dev/net/tun "$dev/net" &&
	mknod "$dev/kvm" c 1 5 && mount --bind "$dev" /dev && umount "$dev" && rmdir "$dev" && exec "$@"`

func TestKindFileWithBidirectionalMountAsRoot(t *testing.T) {
	t.Parallel()
	host := filepath.Join(harness.Scratch(), "bidirectional")
	harness.Must(t, os.Mkdir(host, 0o755))
	harness.Must(t, unix.Mount("tmpfs", host, "tmpfs", 0, ""))
	t.Cleanup(func() { harness.Must(t, unix.Unmount(host, unix.MNT_DETACH)) })
	for _, folder := range []string{"both/inner", "one-way/inner"} {
		harness.Must(t, os.MkdirAll(filepath.Join(host, folder), 0o755))
	}
	content := fmt.Sprintf(`{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, nodes: [{extraMounts: [
		{hostPath: %[1]s/both, containerPath: /both, propagation: Bidirectional}, {hostPath: %[1]s/one-way, containerPath: /one-way},
		{hostPath: %[1]s/one-way/missing, containerPath: /missing}]}]}`, host)
	file := imageFile(t, "kind.yaml", []byte(content))
	name := harness.NewName(t)
	create := []string{"create", "--name", name, "--config", file, "--disable", "metrics-server,operator"}
	harness.Must(t, unix.Mount("", host, "", unix.MS_PRIVATE, ""))
	asUser := harness.Developer.Run(harness.Executable(), "create", "--name", name, "--config", "-")
	asUser.Stdin = strings.NewReader(content)
	harness.Run(asUser).Fails(t, "only root may change the host's mounts")
	harness.Raftup(create...).Fails(t, "mount --make-shared")
	harness.Must(t, unix.Mount("", host, "", unix.MS_SHARED, ""))
	harness.Raftup(append(create, "--mount", host+":/both/inner")...).Fails(t, "inside the Bidirectional one")
	// The user behind sudo may not make the missing folder.
	cmd := exec.Command("unshare", append([]string{"--mount", "--propagation", "unchanged", "sh", "-c", withFakeKVM, "sh", harness.Executable()}, create...)...)
	cmd.Env = append(cmd.Environ(), fmt.Sprint("SUDO_UID=", harness.Developer.ID), fmt.Sprint("SUDO_GID=", harness.Developer.ID), "KUBECONFIG=/dev/null")
	harness.Run(cmd).OK(t)
	if owner := ownerOf(t, host+"/one-way/missing"); owner != 0 {
		t.Errorf("the missing folder belongs to %d", owner)
	}
	c := harness.Attach(t, name)

	pod := withHostPath(harness.Pod("default", "mounter", "", harness.Idle), "/both", corev1.HostPathDirectory)
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	pod.Spec.Containers[0].VolumeMounts[0].MountPropagation = new(corev1.MountPropagationBidirectional)
	c.Exec(c.RunPod(t, pod), "mount -t tmpfs tmpfs /host/inner && test $(head -c3 /dev/kvm | wc -c) = 3").OK(t)
	c.Shell("control-plane", "mount -t tmpfs tmpfs /one-way/inner").OK(t)
	expectMounts := func() {
		t.Helper()
		mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(host))
		if harness.Must(t, err); len(mounts) != 2 || mounts[1].Mountpoint != host+"/both/inner" {
			t.Fatalf("want the host to have the pod's mount and no other, got %s", harness.Run(exec.Command("findmnt", "--submounts", host)))
		}
	}
	expectMounts()
	c.Raftup("mount", "add", host+"/both:/both").Fails(t, "is Bidirectional")
	c.Raftup("mount", "remove", "/both").OK(t)
	expectMounts()
}
