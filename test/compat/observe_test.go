package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/state/nodefs"
	volumestore "raftup.dev/raftup/internal/volume/store"
	"raftup.dev/raftup/test/harness"
)

// observed is what an executable has stored and printed for a seeded cluster.
type observed struct {
	seeded
	// files are JSON, by their names among the recordings.
	files map[string]string
	// outputs are JSON, by their commands.
	outputs map[string]string
	// columns are those of the monitor's CSV file.
	columns []string
}

// observe takes an executable through all that makes it store a file or print JSON.
func observe(t *testing.T, maker raftup) observed {
	o := observed{seeded: seed(t, maker), files: map[string]string{}, outputs: map[string]string{}}
	o.pullImage(t)
	o.crashProgram(t)
	o.enrollMachines(t)
	o.readFiles(t)
	o.runCommands(t)
	return o
}

func (o *observed) readFile(t *testing.T, name, path string) {
	harness.Eventually(t, name, func() error {
		content, err := os.ReadFile(path)
		o.files[name] = string(content)
		return err
	})
}

// pullImage fills the image cache.
func (o *observed) pullImage(t *testing.T) {
	registry := imagetest.NewRegistry(t)
	registry.Start()
	registry.Push("pulled", "1", imagetest.New(imagetest.Files{"pulled": []byte(marker)}))
	o.run("load-image", "--from", "registry", strings.Replace(registry.Host(), "127.0.0.1", "localhost", 1)+"/pulled:1").OK(t)
}

func (o *observed) crashProgram(t *testing.T) {
	program := o.Folder.Node(seededNode).Program("kube-proxy")
	harness.Kill(t, program)
	o.readFile(t, "kube-proxy.crashes", filepath.Join(program.RunDir, "kube-proxy.crashes"))
	harness.Eventually(t, "kube-proxy to run again", func() error {
		handle, err := program.Open()
		if err == nil {
			handle.Close()
		}
		return err
	})
}

// enrollMachines takes two, so that each has a peer in its site.
func (o *observed) enrollMachines(t *testing.T) {
	lab := harness.NewLab(t)
	subnet := lab.Subnet(t, "198.18.1", 1500)
	ash := lab.Machine(t, "ash", subnet, 11)
	lab.Machine(t, "birch", subnet, 12)
	o.outputs["enroll"] = o.maker.run(lab.Enroll(o.Cluster, "ash", "birch", "--pool", "gpu", "--label", "rack=1", "--taint", "far=true:NoSchedule", "-o", "json")).OK(t)
	o.readFile(t, "enrolment.json", ash.Root+nodefs.StateDir+"/enrolment.json")
	o.readFile(t, "machine-node.json", ash.Root+nodefs.ConfigFile)
	o.readFile(t, "site.json", ash.Root+nodefs.SiteFile)
}

func (o *observed) readFiles(t *testing.T) {
	for name, path := range map[string]string{
		"cluster.json":    o.Folder.SpecFile(),
		"cgroup.json":     o.Folder.CgroupFile(),
		"tunnel-key.json": o.Folder.TunnelKey(),
		"catalog.json":    filepath.Join(o.Folder.ImagesDir(), "catalog.json"),
		"node.json":       o.Folder.Node("control-plane").Path(nodefs.ConfigFile),
	} {
		o.readFile(t, name, path)
	}
	stateDir := o.Folder.Node(seededNode).Path(nodefs.StateDir)
	records, err := volumestore.List(stateDir)
	harness.Must(t, err)
	for _, record := range records {
		o.readFile(t, "volume-"+record.Name+".json", filepath.Join(stateDir, volumestore.Folder, record.ID+".json"))
	}
	for name, read := range map[string]string{
		"host.json":                  "host/ash -o json",
		"hostvolume.json":            "hostvolumes.v1.raftup.dev/ext4 -o json",
		"hostvolume-v1alpha1.json":   "hostvolumes.v1alpha1.raftup.dev/ext4 -o json",
		"volume-report.json":         "node/" + seededNode + ` -o jsonpath={.metadata.annotations.raftup\.dev/volumes}`,
		"operator-certificates.json": "-n raftup-system secret/raftup-operator-certificates -o jsonpath={.data}",
	} {
		o.files[name] = o.run(strings.Fields("kubectl get "+read)...).OK(t) + "\n"
	}
}

func (o *observed) runCommands(t *testing.T) {
	o.run("snapshot", "save", "listed").OK(t)
	for _, command := range []string{
		"doctor", "version", "list", "status", "port list", "image list", "snapshot list", "volume list", "volume status ext4", "why pod default/failed",
	} {
		o.outputs[command] = o.run(strings.Fields(command + " -o json")...).OK(t)
	}
	o.run("snapshot", "delete", "listed").OK(t)

	dir := t.TempDir()
	o.outputs["monitor"] = o.run("monitor", "--once", "--no-slurm", "--namespace", "default", "--sink", "stdout", "--sink", "file", "--sink-opt", "file_path="+dir+"/rows.csv").OK(t)
	o.columns = strings.Split(harness.Run(exec.Command("head", "-n1", dir+"/rows.csv")).OK(t), ",")
	o.run("support-bundle", dir+"/bundle.tar.gz").OK(t)
	o.outputs["support-bundle"] = harness.Run(exec.Command("tar", "-xOf", dir+"/bundle.tar.gz", "--wildcards", "*bundle.json")).OK(t)

	// In a state folder of its own, so that the cache stays.
	prune := harness.Command("image", "prune", "-o", "json")
	prune.Env = append(prune.Environ(), "RAFTUP_HOME="+t.TempDir())
	o.outputs["image prune"] = o.maker.run(prune).OK(t)
}
