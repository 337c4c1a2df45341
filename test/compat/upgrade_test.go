package compat

import (
	"testing"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/test/harness"
)

func TestLiveClusterUpgrades(t *testing.T) {
	origin, lab := seed(t, earlier(t)), harness.NewLab(t)
	ash := lab.Machine(t, "ash", lab.Subnet(t, "198.18.1", 1500), 11)
	origin.maker.run(lab.Enroll(origin.Cluster, "ash", "--pool", "gpu", "--label", "rack=1")).OK(t)
	load := harness.StartLoad(t, origin.Cluster, "ash")
	harness.Must(t, harness.Contains(origin.Raftup("status").OK(t), "raftup upgrade"))
	origin.Raftup("backup", "save", "unwritten.zip").Fails(t, "raftup upgrade")

	origin.Raftup("upgrade", "--yes", "--timeout", "3s").Fails(t, "back on its earlier release")
	origin.Raftup("start").OK(t)
	expectDaemons(t, origin.Cluster, earlierVersion)
	expectWhole(t, origin.Cluster, "handed-back")

	output := origin.Raftup("upgrade", "--yes").OK(t)
	t.Log(output)
	for _, step := range []string{"Stop the sandboxes and start them again", "Upgrade ash over SSH. Its pods keep running."} {
		harness.Must(t, harness.Contains(output, step))
	}
	current := harness.DecodeJSON[release.Versions](t, harness.Raftup("version", "-o", "json")).Raftup
	expectRelease(t, origin.Cluster, current, true)
	expectDaemons(t, origin.Cluster, current)
	harness.Must(t, harness.Contains(ash.Shell("readlink /proc/$(pidof kubelet)/exe").OK(t), nodefs.ReleasesDir+"/"+origin.Spec(t).Release))
	harness.Must(t, harness.Contains(origin.Kubectl("get", "host", "ash", "-o", "jsonpath={.spec.pool} {.spec.labels.rack}").OK(t), "gpu 1"))
	load.Check(t)
	expectWhole(t, origin.Cluster, "upgraded")
	harness.Must(t, knowsFailure(origin.Raftup("why", "pod", "default/failed")))
	harness.Must(t, harness.Contains(origin.Raftup("upgrade").OK(t), "already"))
	harness.Run(lab.Enroll(origin.Cluster, "ash", "--control-plane")).OK(t)
	load.Check(t)
	origin.Raftup("unenroll", "ash").OK(t)
	expectWhole(t, origin.Cluster, "replicated")
}
