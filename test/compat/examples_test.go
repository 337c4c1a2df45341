package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/test/harness"
)

// TestLiveExamples runs each command in the earlier release's docs with today's raftup, as it stands there.
func TestLiveExamples(t *testing.T) {
	d := newDesk(t, filepath.Dir(filepath.Dir(string(earlier(t)))))
	d.prepareFiles(t)
	d.prepareMachines(t)
	for _, chapter := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"README", d.readme},
		{"nodes, images and machines", d.nodesImagesAndMachines},
		{"snapshots", d.snapshots},
		{"ports", d.ports},
		{"volumes", d.volumes},
		{"files", d.files},
		{"operator", d.operator},
		{"monitor", d.monitor},
		{"CI", func(t *testing.T) {
			d.shell(t, "cp examples/hello.yaml deploy && cp app.yaml deploy")
			d.follow(t, "ci")
		}},
	} {
		t.Run(chapter.name, func(t *testing.T) {
			defer d.shell(t, `for name in dev test test-1 ci shop ingress; do sudo raftup delete --name $name; done; sudo raftup snapshot delete seeded || :`)
			chapter.run(t)
		})
	}
	d.requireAllTaken(t)
}

func (d *desk) prepareFiles(t *testing.T) {
	d.write(t, "app.tar", string(imagetest.DockerLayout(markerImage().Named("localhost/myapp:dev"), markerImage().Named("localhost/my-app:dev")).Tar()))
	d.write(t, "storage.conf", fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = \"%[1]s/store\"\nrunroot = \"%[1]s/run\"\n", d.user.HomeDir()))
	d.write(t, "containers.conf", fmt.Sprintf("[engine]\ntmp_dir = \"%[1]s/tmp\"\nevents_logger = \"none\"\nlock_type = \"file\"\ncgroup_manager = \"cgroupfs\"\n"+
		"[network]\nnetwork_config_dir = \"%[1]s/networks\"\n", d.user.HomeDir()))
	d.env = append(d.env, "CONTAINERS_STORAGE_CONF="+d.user.HomeDir()+"/storage.conf", "CONTAINERS_CONF="+d.user.HomeDir()+"/containers.conf")
	d.shell(t, `podman load --input app.tar && gzip <app.tar >images.tar.gz && mkdir photos && echo sunset >photos/1
		cp examples/cluster-kind.yaml kind.yaml && cp kind.yaml kind-config.yaml && cp examples/cluster.yaml .
		kubectl create deployment app --image `+image.Hello+` --dry-run=client -o yaml >app.yaml`)
}

func (d *desk) prepareMachines(t *testing.T) {
	lab := harness.NewLab(t)
	subnet := lab.Subnet(t, "198.18.1", 1500)
	config := "StrictHostKeyChecking accept-new\nIdentityAgent none\n"
	for i, name := range []string{"gpu-01", "gpu-02"} {
		lab.Machine(t, name, subnet, 11+i)
		config += fmt.Sprintf("Host %s\n  HostName %s.%d\n", name, subnet.Prefix, 11+i)
	}
	key, err := os.ReadFile(lab.Key)
	harness.Must(t, err)
	d.write(t, ".ssh/id_ed25519", string(key))
	d.write(t, ".ssh/config", config)
	d.write(t, "machines.txt", "# [USER@]HOST, then settings\nadmin@gpu-01  pool=gpu label=rack=a taint=gpu=true:NoSchedule\ngpu-02  node-name=gpu-two ssh-user=admin ssh-port=22\n")
	d.shell(t, "ssh admin@gpu-01 true && ssh admin@gpu-02 true")
}

func (d *desk) readme(t *testing.T) {
	harness.Must(t, harness.Contains(d.follow(t, "README"), "worker-2"))
	d.shell(t, "ssh admin@gpu-01 sudo /opt/raftup/bin/raftup machine remove")
}

func (d *desk) nodesImagesAndMachines(t *testing.T) {
	d.follow(t, "commands", "create --workers 2", "kubectl get nodes", "node add", "node shell", "load-image")
	d.leaveRunning(t, "commands", "node logs", "test -s printed")
	d.follow(t, "clusters", "raftup node")
	d.follow(t, "images")
	d.follow(t, "bare-metal", "gpu-01")
	d.follow(t, "commands", "enroll")
	d.follow(t, "bare-metal")
	harness.Must(t, harness.Contains(d.shell(t, "raftup kubectl get host gpu-two -o jsonpath={.spec.pool}"), "cpu"))
	d.shell(t, "sudo raftup unenroll gpu-01 && sudo raftup unenroll gpu-two")
}

func (d *desk) snapshots(t *testing.T) {
	d.shell(t, "sudo raftup create")
	d.follow(t, "snapshots")
	d.follow(t, "commands", "snapshot save", "--from seeded", "--name ci apply")
	d.shell(t, "test -s seeded.gpg && test -s ci.tar.zst && sudo raftup delete --name ci")
	d.follow(t, "clusters", "create --name ci")
	d.shell(t, "sudo raftup delete --name ci")
	d.follow(t, "commands", "create --name ci")
}

func (d *desk) ports(t *testing.T) {
	d.follow(t, "networking", "create --port")
	d.shell(t, "sudo raftup node add && raftup kubectl create deployment web --image "+image.Hello)
	d.follow(t, "networking", "raftup kubectl", "raftup port")
	d.shell(t, "sudo raftup delete")
	d.follow(t, "networking")
	d.follow(t, "commands", "raftup port")
}

func (d *desk) volumes(t *testing.T) {
	d.follow(t, "volumes", "create --mount")
	d.shell(t, "sudo raftup node add")
	d.follow(t, "volumes")
	d.shell(t, "raftup volume delete photos && raftup volume init volume.hcl && sed -i s/database/from-file/ volume.hcl && sudo raftup node shell worker-1 -- mkdir -p /srv/raftup/photos")
	d.follow(t, "commands", "raftup volume")
	d.follow(t, "operator", "<<END", "hostvolume", "raftup-system")
}

func (d *desk) files(t *testing.T) {
	d.follow(t, "configuration")
	d.shell(t, "sudo raftup delete --name shop")
	harness.Must(t, harness.Contains(d.follow(t, "from-kind"), "worker"))
	d.shell(t, "sudo raftup delete --name ingress")
	d.follow(t, "commands", "--config kind.yaml")
}

func (d *desk) operator(t *testing.T) {
	d.follow(t, "commands", "operator image")
	d.follow(t, "operator", "--disable operator", "image --tag")
	// This takes the place of a registry.
	d.shell(t, "sudo raftup load-image operator.tar")
	d.follow(t, "operator", "image.repository")
	d.shell(t, "kubectl -n storage rollout status deployment --timeout 2m && helm uninstall storage --namespace storage --wait")
	d.follow(t, "operator", "operator.tar", "helm install")
	d.shell(t, "kubectl -n storage rollout status deployment --timeout 2m")
	if bundle := d.follow(t, "operator"); strings.TrimSpace(bundle) == "" {
		t.Error("the Secret has no bundle")
	}
}

func (d *desk) monitor(t *testing.T) {
	slurm := harness.StartSlurmController(t, harness.SlurmSetup{
		Parent: harness.Scratch(), Port: harness.FreePort(t), Nodes: map[string]string{"worker-2": harness.FreePort(t)}, Settings: []string{"FirstJobId=4812"},
	})
	harness.Run(exec.Command("chmod", "a+rX", slurm.Dir, slurm.Config())).OK(t)
	d.env = append(d.env, "SLURM_CONF="+slurm.Config())
	slurm.Submit(t, "true", "--hold")
	d.shell(t, `sudo raftup create --workers 2 && sudo raftup write-config --kubeconfig - >prod.yaml
		kubectl config set-context prod --cluster raftup-dev --user raftup-dev
		kubectl create namespace team && until kubectl -n team run train-0 --image `+image.Hello+`; do sleep 1; done`)
	d.leaveRunning(t, "monitoring", "raftup monitor", "raftup why job 4812 && raftup why pod team/train-0")
	harness.Must(t, harness.Contains(d.follow(t, "monitoring")+d.follow(t, "commands", "raftup why"), "job 4812"))
	harness.Must(t, harness.Contains(d.follow(t, "commands", "monitor --once"), "train-0"))
	d.leaveRunning(t, "commands", "--sink file", "grep -q train-0 rows.csv")
	d.leaveRunning(t, "commands", "--sink prometheus", "busybox wget -qO- http://127.0.0.1:9464/metrics | grep 'raftup_pods.*team'")
}
