package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/test/harness"
)

// kindUser is a shell's variables, with a link named kind on the PATH and a stand-in for Docker's store.
type kindUser []string

func newKindUser(t *testing.T, archive string) kindUser {
	bin := t.TempDir()
	harness.Must(t, os.Symlink(harness.Executable(), filepath.Join(bin, "kind")))
	harness.Must(t, os.Symlink(harness.Executable(), filepath.Join(bin, "kubectl")))
	store := "#!/bin/sh\ncase $* in 'image inspect'*controller:1) echo sha256:1234 ;; save*) cat \"$STORED\" ;; *) echo 'No such image' >&2; exit 1 ;; esac\n"
	harness.Must(t, os.WriteFile(filepath.Join(bin, "docker"), []byte(store), 0o755))
	return append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "STORED="+archive, "KUBECONFIG="+filepath.Join(bin, "kubeconfig"), "RAFTUP_NAME=unrelated")
}

func (u kindUser) run(script string) harness.Result {
	cmd := exec.Command("bash", "-c", script)
	cmd.Env = u
	return harness.Run(cmd)
}

func (u kindUser) want(t *testing.T, script, want string) {
	t.Helper()
	if got := u.run(script).OK(t); got != want {
		t.Errorf("`%s` printed %q, want %q", script, got, want)
	}
}

func TestKindCommand(t *testing.T) {
	t.Parallel()
	name, shared := harness.NewName(t), harness.Shared(t)
	user := append(newKindUser(t, markedArchive(t, "controller:1", "built")), "N="+name)
	if version := user.run("kind version").OK(t); !regexp.MustCompile(`^kind v0\.[1-9]\d\.\d+ go\S+ linux/\w+$`).MatchString(version) {
		t.Errorf("the version is %q", version)
	}
	user.want(t, "kind get clusters; kind get nodes --name $N", "")
	user.run("kind get").Fails(t, "ERROR: ")
	user.run("kind load docker-image controller:1 --name $N").Fails(t, `ERROR: no nodes found for cluster "`+name)
	user.run("kind create cluster --config <(echo 'kind: Cluster')").Fails(t, "ERROR: failed to create cluster: ", "apiVersion is missing")

	// This is how kubebuilder's Makefile begins, with ctlptl's way of giving a file.
	user.want(t, `case "$(kind get clusters)" in *"$N"*) echo exists ;; *) kind --verbosity=1 create cluster --wait=60s --config - <<-EOF ;; esac
		{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, name: $N, nodes: [{role: control-plane}, {role: worker}, {role: worker}]}
		EOF`, "")
	c := harness.Attach(t, name)
	nodes := strings.ReplaceAll("N-control-plane\nN-worker\nN-worker2", "N", name)
	user.want(t, "kind get clusters", name)
	user.want(t, "KIND_CLUSTER_NAME=$N kind get nodes", nodes)
	user.want(t, "kubectl get nodes -o name | cut -d/ -f2", nodes)
	// Skaffold goes by the context, and Tilt by the cluster.
	user.want(t, "kubectl config view --minify -o 'jsonpath={.current-context} {.clusters[0].name}'", "kind-"+name+" kind-"+name)
	user.run("kind create cluster -n $N").Fails(t, "node(s) already exist for a cluster with the name")

	user.want(t, "kind load docker-image --name $N controller:1 --nodes $N-worker2", "")
	user.run("kind load docker-image absent:1 -n $N").Fails(t, "ERROR: ", "absent:1")
	user.want(t, "kind -q load image-archive "+markedArchive(t, "archived:1", "saved")+" -n $N 2>&1", "")
	expectImages(t, c, podUsing("default", name+"-worker2", imageUse{"controller:1", corev1.PullNever, "built"}, imageUse{"archived:1", corev1.PullNever, "saved"}))
	// Skaffold loads only what the Nodes do not list, under the name in the context.
	user.want(t, `kind load docker-image --name "$(kubectl config current-context | sed s/^kind-//)" controller:1`, "")
	harness.Eventually(t, "the Nodes to list the image", func() error {
		return harness.Contains(user.run(`kubectl get nodes -o 'jsonpath={@.items[*].status.images[*].names[*]}'`).Stdout, "docker.io/library/controller:1")
	})

	user.want(t, "kubectl --kubeconfig <(kind get kubeconfig -n $N) config current-context", "kind-"+name)
	user.want(t, "kubectl config unset current-context >&2; kubectl config set current-context other >&2; kind export kubeconfig -n $N; kubectl config current-context", "kind-"+name)
	talker := c.RunPod(t, harness.Pod("default", "talker", name+"-worker", "echo my words; "+harness.Idle))
	c.AwaitOutput(t, talker, "nslookup -type=a "+name+"-worker2.", c.Spec(t).Nodes[2].Address.String())
	logs := t.TempDir() + "/new folder"
	user.want(t, "kind export logs -n $N '"+logs+"'", logs)
	user.want(t, "cd '"+logs+"'; test -s $N-control-plane/kubelet.log && cat $N-worker/pods/default_talker_*/main/0.log $N-worker/containers/talker_* | grep -c 'my words'", "2")

	if added := c.Raftup("node", "add").OK(t); added != name+"-worker3" {
		t.Errorf("the next worker is %s", added)
	}
	user.run("kind delete cluster --name "+shared.Name).Fails(t, "raftup delete --name "+shared.Name)
	harness.Must(t, harness.Contains(user.run("kind delete clusters --all").Stderr, `Deleted clusters: ["`+name+`"]`))
	user.want(t, "kind delete cluster --name $N; kind get clusters; kubectl config get-contexts -o name", "")
	shared.Kubectl("get", "nodes").OK(t)
}
