package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/test/harness"
)

// createAs makes a cluster in a user's default state folder.
func createAs(t *testing.T, user harness.Account, name string, args ...string) {
	t.Helper()
	t.Cleanup(func() { user.Raftup("delete", "--name", name).OK(t) })
	user.Raftup(append([]string{"create", "--name", name, "--disable", "metrics-server"}, args...)...).OK(t)
}

func awaitAs(t *testing.T, user harness.Account, want string, args ...string) {
	t.Helper()
	harness.Eventually(t, want, func() error {
		result := user.Raftup(args...)
		return harness.Contains(result.Stdout+result.Stderr, want)
	})
}

func TestTwoUsersEachHaveDevAsRoot(t *testing.T) {
	t.Parallel()
	users := []harness.Account{harness.Developer, harness.Colleague}
	for _, user := range users {
		createAs(t, user, "dev")
		user.Raftup("kubectl", "create", "configmap", user.Name).OK(t)
	}
	for i, user := range users {
		other := users[1-i]
		user.Raftup("kubectl", "get", "configmap", other.Name).Fails(t, "NotFound")
		theirs := other.State().Cluster("dev")
		init, err := theirs.Init().PID()
		harness.Must(t, err)
		for _, path := range []string{string(theirs.Home), theirs.Socket(), theirs.AuthorityDir(), other.HomeDir() + "/.kube/config", fmt.Sprintf("/proc/%d/root/", init)} {
			harness.Run(user.Run("ls", path)).Fails(t, "Permission denied")
		}
		harness.Run(user.Run("env", home.Variable+"="+string(theirs.Home), harness.Executable(), "delete")).Fails(t, "belongs to user "+other.Name)
	}
	harness.Colleague.Raftup("kubectl", "run", "p", "--image", "none", "--overrides", `{"spec": {"hostUsers": false}}`).Fails(t, "subordinate ids", "raftup doctor")

	harness.Colleague.Raftup("delete").OK(t)
	harness.Developer.Raftup("kubectl", "get", "configmap", harness.Developer.Name).OK(t)
	if left := harness.Run(exec.Command("find", harness.Colleague.HomeDir(), "!", "-user", harness.Colleague.Name)).OK(t); left != "" {
		t.Errorf("the user could not remove these:\n%s", left)
	}
}

func TestDoctorPreparesANewcomerAsRoot(t *testing.T) {
	t.Parallel()
	user := harness.Newcomer
	user.Raftup("create").Fails(t, "subordinate ids", "| sudo tee -a /etc/subuid /etc/subgid", "doctor delegate $$")
	harness.Run(user.Run("env", "PATH=/nowhere", harness.Executable(), "create")).Fails(t, "newuidmap is not installed", "apt-get install -y uidmap")
	if _, err := os.Stat(string(user.State())); err == nil {
		t.Error("a refused create has made the state folder")
	}
	// The advice works as it is given. It changes only the harness's own copies of those files.
	advice := user.Raftup("doctor", "--commands").OK(t)
	grant, _, _ := strings.Cut(advice, "\n")
	harness.Run(exec.Command("sh", "-c", strings.Replace(grant, "| sudo tee", "| tee", 1))).OK(t)
	if rest := user.Raftup("doctor", "--commands").OK(t); strings.Contains(rest, "subuid") || !strings.Contains(rest, "doctor delegate $$") {
		t.Errorf("after the first command, the advice is %q", rest)
	}

	shell := user.Run("sh", "-c", `echo ready; read -r delegated; "$0" doctor`, harness.Executable())
	input, err := shell.StdinPipe()
	harness.Must(t, err)
	login := harness.StartBackground(t, shell)
	harness.Eventually(t, "the shell", func() error { return harness.Contains(login.Printed(), "ready") })
	parent, err := cgroup.Parent()
	harness.Must(t, err)
	harness.Must(t, parent.Child(fmt.Sprint("raftup-user-", user.ID)).Save(harness.CgroupRecord(user.Name)))
	delegate := func(pid int) harness.Result {
		cmd := harness.Command("doctor", "delegate", fmt.Sprint(pid))
		cmd.Env = append(cmd.Environ(), fmt.Sprint("SUDO_UID=", user.ID), fmt.Sprint("SUDO_GID=", user.ID))
		return harness.Run(cmd)
	}
	delegate(os.Getpid()).Fails(t, "not one of the user")
	delegate(shell.Process.Pid).OK(t)
	input.Close()
	if err := shell.Wait(); err != nil {
		t.Errorf("%v: %s", err, login.Printed())
	}
}

// This uses the real sudo of a machine, on clusters that are only folders.
func TestANameMeansOneClusterAsRoot(t *testing.T) {
	lab := harness.NewLab(t)
	machine := lab.Machine(t, "ash", lab.Subnet(t, "198.18.1", 1500), 11)
	harness.Run(exec.Command("install", harness.Executable(), machine.Root+"/opt/cli")).OK(t)
	const roots, users = home.Default + "/clusters/roots", "/var/data/raftup/clusters/mine"
	machine.Shell(fmt.Sprintf(`mkdir -p %s %s && chmod 700 %[1]s && chmod 711 %[1]s/.. && for dir in %[1]s %[2]s; do
		echo '{"formatVersion": 1}' >$dir/cluster.json; done && chown -R 1000 /var/data && echo %[3]s:100000:65536 | tee /etc/subuid /etc/subgid`, roots, users, harness.SudoUser)).OK(t)
	asUser := func(command string) harness.Result {
		return machine.Shell("XDG_DATA_HOME=/var/data setpriv --reuid 1000 --regid 100 --clear-groups sh -c '" + command + "'")
	}
	for _, verb := range []string{"delete", "stop", "status", "port add 8080", "load-image app"} {
		asUser("/opt/cli "+verb+" --name roots").Fails(t, "add sudo")
		asUser("sudo /opt/cli "+verb+" --name mine").Fails(t, "drop sudo")
	}
	// In a PID namespace of its own, raftup cannot read which of the two was meant.
	asUser("sudo env XDG_DATA_HOME=/var/data unshare --pid --fork --mount-proc /opt/cli delete").Fails(t, "one of mine, roots")
	asUser("/opt/cli create --name roots").Fails(t, "exists already, made with sudo")
	asUser("sudo /opt/cli create --name mine").Fails(t, "already, made without sudo")
	harness.Must(t, harness.Contains(asUser("/opt/cli list").Stderr, "add sudo"))
	harness.Must(t, harness.Contains(asUser("sudo /opt/cli list").Stderr, "drop sudo"))
	machine.Shell("test -e " + roots + "/cluster.json && test -e " + users + "/cluster.json").OK(t)
}

func TestOrdinaryUserEnrollsAsRoot(t *testing.T) {
	user, lab := harness.Colleague, harness.NewLab(t)
	subnet := lab.Subnet(t, "198.18.1", 1500)
	lab.Machine(t, "ash", subnet, 11)
	lab.Machine(t, "elm", subnet, 12)
	harness.Run(exec.Command("chown", "-R", user.Name, filepath.Dir(lab.Config))).OK(t)
	createAs(t, user, "rack")
	raftup := func(args ...string) harness.Result {
		return user.Raftup(append([]string{"--name", "rack"}, args...)...)
	}
	// The second finds the hub's port in use.
	for _, name := range []string{"ash", "elm"} {
		output := raftup("enroll", "--ssh-config", lab.Config, "--accept-new-host-key", "--dry-run", "-o", "json", name).OK(t)
		harness.Must(t, harness.Contains(output, "it reaches the hub"))
		raftup("enroll", "--ssh-config", lab.Config, "--accept-new-host-key", name).OK(t)
	}
	raftup("kubectl", "apply", "-f", harness.Root()+"/examples/hello.yaml").OK(t)
	raftup("kubectl", "run", "far", "--image", "raftup.local/hello:1", "--overrides", `{"spec": {"nodeName": "elm"}}`).OK(t)
	awaitAs(t, user, "Hello from", "kubectl", "--name", "rack", "exec", "far", "--", "/hello", "get", "http://hello")
	// A machine has root, and so hard sizes.
	claim := user.Run(harness.Executable(), "kubectl", "--name", "rack", "create", "-f", "-")
	claim.Stdin = strings.NewReader(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c},
		spec: {storageClassName: sized, accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}}`)
	harness.Run(claim).OK(t)
	raftup("unenroll", "--ssh-config", lab.Config, "ash").OK(t)
}

// A folder that an image's layer has replaced is marked in one way for root, and in another for a user.
func TestSnapshotsPassBetweenAUserAndRootAsRoot(t *testing.T) {
	t.Parallel()
	user, name := harness.Developer, harness.NewName(t)
	file := filepath.Join(user.HomeDir(), name+".tar.zst")
	origin := harness.Create(t, "--disable", "metrics-server")
	const replacingImage = "raftup.test/replacing:1"
	base, err := busyboxLayer()
	harness.Must(t, err)
	layers := imagetest.FromLayers(runtime.GOARCH, base, imagetest.Files{"replaced/old": nil}.Tar(), imagetest.Files{"replaced/.wh..wh..opq": nil, "replaced/new": nil}.Tar())
	origin.Raftup("load-image", imageFile(t, "image.tar", imagetest.DockerLayout(layers.Named(replacingImage)).Tar())).OK(t)
	pod := harness.Pod("default", "reader", "", harness.Idle)
	pod.Spec.Containers[0].Image = replacingImage
	origin.RunPod(t, pod)
	origin.Raftup("snapshot", "save", "--file", file).OK(t)
	origin.Raftup("delete").OK(t)
	harness.Must(t, os.Chown(file, user.ID, user.ID))

	t.Cleanup(func() { user.Raftup("delete", "--name", "copy").OK(t) })
	user.Raftup("create", "--name", "copy", "--from", file).OK(t)
	awaitAs(t, user, "[new]", "kubectl", "--name", "copy", "exec", "reader", "--", "sh", "-c", "echo [$(ls /replaced)]")
	user.Raftup("snapshot", "save", "--name", "copy", "--file", file+"2").OK(t)
	user.Raftup("delete", "--name", "copy").OK(t)

	harness.Raftup("create", "--name", name, "--from", file+"2").OK(t)
	back := harness.Attach(t, name)
	back.AwaitOutput(t, pod, "echo [$(ls /replaced)]", "[new]")
	back.Apply("default", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c},
		spec: {storageClassName: sized, accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}}`).OK(t)
}
