package e2e

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/test/harness"
)

var addFixture = flag.Bool("add-state-fixture", false, "add this version's state folder to "+fixturesDir)

// What every fixture holds. The stored ones never change, so neither may these.
const (
	fixturesDir    = "testdata/state"
	fixtureCluster = "fixture"
	fixtureImage   = "raftup.test/kept:1"
	fixtureNote    = "kept by an earlier raftup"
)

// fixturePod mounts each kind of volume, and the loaded image, under /kept.
func fixturePod(name string) *corev1.Pod {
	claim := func(name string) corev1.VolumeSource {
		return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
	}
	pod := harness.Pod("default", name, "worker-1", harness.Idle)
	pod.Spec.Volumes = []corev1.Volume{
		{Name: "mkdir", VolumeSource: claim("mkdir")},
		{Name: "ext4", VolumeSource: claim("ext4")},
		{Name: "secret", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "kept"}}},
		{Name: "image", VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: fixtureImage, PullPolicy: corev1.PullIfNotPresent}}},
	}
	for _, volume := range pod.Spec.Volumes {
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/kept/" + volume.Name})
	}
	return pod
}

func addStateFixture(t *testing.T) {
	version := harness.DecodeJSON[release.Versions](t, harness.Raftup("version", "-o", "json")).Raftup
	archive := filepath.Join(fixturesDir, version+".tar.zst")
	if _, err := os.Stat(archive); err == nil {
		t.Fatalf("%s exists, and a released fixture must never change: raise VERSION", archive)
	}
	create := harness.Command("create", "--name", fixtureCluster, "--workers", "1", "--monitor", "--config", "-")
	// A port that no other test's cluster is given.
	create.Stdin = strings.NewReader("{apiVersion: raftup.dev/v1, kind: Cluster, api: {port: 18643}}")
	harness.Run(create).OK(t)
	c := harness.Attach(t, fixtureCluster)
	fillFixture(t, c)
	c.Raftup("stop").OK(t)
	ageFixture(t, c)

	// Programs and logs are left out, for size. The built-in images are in containerd's folder too.
	for _, node := range c.Spec(t).Nodes {
		harness.Must(t, os.RemoveAll(c.Folder.Node(node.Name).Path(nodefs.StateDir+"/containerd")))
	}
	c.Raftup("snapshot", "save", "--file", snapshotOf(archive)).OK(t)
	harness.Must(t, os.Chmod(snapshotOf(archive), 0o644))
	harness.Run(exec.Command("tar", "--create", "--file", archive, "--use-compress-program", "zstd -19 --long=27",
		"--sparse", "--xattrs", "--numeric-owner", "--sort=name", "--directory", string(harness.Home()),
		"--exclude=nodes/*/var/log", "--exclude=images/built-in", "--exclude=clusters/"+c.Name+"/logs",
		"clusters/"+c.Name, "readable/"+c.Name)).OK(t)
	c.Raftup("delete").OK(t)
}

// snapshotOf names the snapshot file that was saved with a state folder.
func snapshotOf(archive string) string { return strings.TrimSuffix(archive, ".tar.zst") + ".snapshot" }

func fillFixture(t *testing.T, c *harness.Cluster) {
	kept := imagetest.New(imagetest.Files{"note": []byte(fixtureNote)}).Named(fixtureImage)
	c.Raftup("load-image", imageFile(t, "kept.tar", imagetest.Layout(kept).Tar())).OK(t)
	c.Kubectl("create", "secret", "generic", "kept", "--from-literal=note="+fixtureNote).OK(t)
	c.Raftup("volume", "create", "mkdir", "--plugin", "mkdir").OK(t)
	c.Raftup("volume", "create", "ext4", "--plugin", "ext4", "--size", "16MiB").OK(t)

	pod := fixturePod("resident")
	pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Command = image.Hello, nil
	pod = c.RunPod(t, pod)
	c.Shell("worker-1", fmt.Sprintf(`set -e; for volume in %s/pods/%s/volumes/kubernetes.io~csi/*/mount; do printf '%s' > "$volume/note"; done`,
		nodefs.KubeletDir, pod.UID, fixtureNote)).OK(t)

	// Once it is deleted, only the history knows of this pod.
	c.Kubectl("run", "failed", "--image", image.Hello, "--restart=Never", "--", "no-such-command").OK(t)
	harness.Eventually(t, "the failure in the history", func() error { return checkFixtureHistory(c) })
	c.Kubectl("delete", "pod", "failed").OK(t)
}

func checkFixtureHistory(c *harness.Cluster) error {
	why := c.Raftup("why", "pod", "default/failed")
	return harness.Contains(why.Stdout+why.Stderr, "code 1")
}

// ageFixture lets every certificate expire now, as they would by themselves, but for the authorities.
func ageFixture(t *testing.T, c *harness.Cluster) {
	redateAuthorities(t, identity.AuthorityDir(c.Folder.AuthorityDir()), time.Now().AddDate(-10, 0, 0), time.Now().AddDate(100, 0, 0))
	ageCertificates(t, c, "control-plane", identity.AllPurposes(), 3*identity.AdminLifetime)
	ageCertificates(t, c, "worker-1", identity.NodePurposes, 3*identity.AdminLifetime)
	expireKubeconfig(t, c, c.Folder.Kubeconfig())
	// Whoever starts the fixture must not write to files outside it.
	description := c.Spec(t)
	description.Kubeconfigs = nil
	harness.Must(t, c.Folder.Save(description))
}

// redateAuthorities keeps their names and keys, so that what they have signed stays valid.
func redateAuthorities(t *testing.T, keys identity.AuthorityDir, from, until time.Time) {
	for pairFile, certificateFile := range map[string]string{keys.ClusterPair(): keys.ClusterCertificate(), keys.FrontProxyPair(): keys.FrontProxyCertificate()} {
		pair, err := pki.LoadPair(pairFile)
		harness.Must(t, err)
		key := pair.PrivateKey.(*ecdsa.PrivateKey)
		pair.Leaf.NotBefore, pair.Leaf.NotAfter = from, until
		signed, err := x509.CreateCertificate(rand.Reader, pair.Leaf, pair.Leaf, key.Public(), key)
		harness.Must(t, err)
		harness.Must(t, pki.WritePair(pairFile, signed, key))
		harness.Must(t, os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o644))
	}
}
