package dist

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/test/harness"
)

var clone = flag.String("clone", "", "a clone of the repository in which make has run")

// sudoMake runs make in a checkout as sudo would, and with no Go that works.
func sudoMake(t *testing.T, checkout string, args ...string) harness.Result {
	broken := t.TempDir()
	harness.Must(t, os.Symlink("/bin/false", filepath.Join(broken, "go")))
	cmd := exec.Command("make", "--directory", checkout)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "$", "$$"))
	}
	cmd.Env = []string{"SUDO_USER=builder", "PATH=" + broken + ":/usr/bin:/bin"}
	return harness.Run(cmd)
}

func requireClone(t *testing.T) string {
	if *clone == "" {
		t.Fatal("this test needs -clone: run `make test-dist`")
	}
	return *clone
}

func TestMakeInstall(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	stage := newFolder(t)
	places := []string{"DESTDIR=" + stage, "PREFIX=/opt/my tools"}
	sudoMake(t, requireClone(t), append(places, "install")...).OK(t)
	sudoMake(t, *clone, append(places, "install")...).OK(t)
	if diff := cmp.Diff(filesIn(t, unpackTarball(t)), filesIn(t, stage+"/opt/my tools")); diff != "" {
		t.Errorf("the tarball and make install differ:\n%s", diff)
	}
	if closed := run("find", stage, "-mindepth", "1", "-not", "-perm", "-o=r").OK(t); closed != "" {
		t.Errorf("other users cannot read:\n%s", closed)
	}
	harness.Must(t, os.WriteFile(stage+"/opt/my tools/bin/other", nil, 0o600))
	sudoMake(t, *clone, append(places, "uninstall")...).OK(t)
	if left := filesIn(t, stage+"/opt/my tools"); !cmp.Equal(left, []string{"bin/other:600"}) {
		t.Errorf("want only the other program after uninstall, but found %v", left)
	}
}

func TestSudoMakeInstallDoesNotBuild(t *testing.T) {
	unbuilt, stage := newFolder(t), newFolder(t)
	run("sh", "-c", `cd "$0" && cp -r Makefile go.mod LICENSE make packaging "$1"`, requireClone(t), unbuilt).OK(t)
	sudoMake(t, unbuilt, "install", "DESTDIR="+stage).Fails(t, "run make without sudo")
	if files := filesIn(t, stage); len(files) > 0 {
		t.Errorf("it has installed %v", files)
	}
}

// dpkgIn runs dpkg on a root of its own, with an empty database.
func dpkgIn(t *testing.T, root string, args ...string) string {
	harness.Must(t, os.MkdirAll(root+"/var/lib/dpkg/updates", 0o755))
	// Some systems tell dpkg to leave out documents.
	return run("dpkg", append([]string{"--root=" + root, "--log=/dev/null", "--force-depends", "--force-script-chrootless", "--path-include=*"}, args...)...).OK(t)
}

// hide covers a folder in the tests' mount namespace.
func hide(t *testing.T, dir string) {
	harness.Must(t, unix.Mount("tmpfs", dir, "tmpfs", unix.MS_RDONLY, ""))
	t.Cleanup(func() { harness.Must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
}

// installed is the path of an installed executable, which an ordinary user runs.
type installed string

func (i installed) run(t *testing.T, cluster string, args ...string) string {
	t.Helper()
	cmd := harness.Developer.Run(string(i), args...)
	cmd.Dir, cmd.Env = "/", append(cmd.Env, "RAFTUP_NAME="+cluster)
	return harness.Run(cmd).OK(t)
}

// mainJob makes three nodes, and asks a Deployment on them by its Service's name.
func (i installed) mainJob(t *testing.T, cluster, manifest string) {
	defer i.run(t, cluster, "delete")
	i.run(t, cluster, "create", "--workers", "2")
	i.run(t, cluster, "kubectl", "apply", "-f", manifest)
	i.run(t, cluster, "kubectl", "rollout", "status", "deployment/hello", "--timeout=5m")
	harness.Must(t, harness.Contains(i.run(t, cluster, "kubectl", "exec", "deployment/hello", "--", "/hello", "get", "http://hello"), "Hello from hello-"))
}

func TestInstalledCopiesRunWithoutTheirCheckouts(t *testing.T) {
	root, prefix := newFolder(t), newFolder(t)
	deb, manifest := released(t, "*.deb"), filepath.Join(newFolder(t), "hello.yaml")
	run("cp", filepath.Join(harness.Root(), "examples", "hello.yaml"), manifest).OK(t)
	harness.Must(t, harness.Contains(run("dpkg-deb", "--field", deb, "Depends").OK(t), "nftables"))
	harness.Must(t, harness.Contains(run("dpkg-deb", "--field", deb, "Recommends").OK(t), "uidmap"))
	profile := root + "/etc/apparmor.d/raftup"
	run("install", "-D", "/dev/null", root+"/etc/apparmor.d/abi/4.0").OK(t)
	dpkgIn(t, root, "--install", deb)
	harness.Must(t, harness.Contains(run("cat", root+run("readlink", profile).OK(t)).OK(t), "userns,"))
	if changed := dpkgIn(t, root, "--verify", "raftup"); changed != "" {
		t.Errorf("dpkg finds changed files:\n%s", changed)
	}
	sudoMake(t, requireClone(t), "install", "PREFIX="+prefix).OK(t)
	rpm := released(t, "*.rpm")
	harness.Must(t, harness.Contains(run("rpm", "--query", "--package", "--requires", rpm).OK(t), "nftables"))
	rpmRoot := newFolder(t)
	run("rpm", "--root", rpmRoot, "--install", "--nodeps", rpm).OK(t)
	run("rpm", "--root", rpmRoot, "--verify", "--nodeps", "--nouser", "--nogroup", "raftup").OK(t)
	for _, file := range []string{"man/man1/raftup.1.gz", "bash-completion/completions/raftup", "fish/vendor_completions.d/raftup.fish", "doc/raftup/NOTICES", "doc/raftup/bom.json"} {
		run("cmp", root+"/usr/share/"+file, rpmRoot+"/usr/share/"+file).OK(t)
	}
	run("cmp", root+"/usr/share/doc/raftup/copyright", rpmRoot+"/usr/share/doc/raftup/LICENSE").OK(t)
	run("cmp", root+"/usr/share/zsh/vendor-completions/_raftup", rpmRoot+"/usr/share/zsh/site-functions/_raftup").OK(t)
	hide(t, *clone)
	hide(t, harness.Root())
	hide(t, harness.Checkout())

	for _, prefix := range []string{root + "/usr", rpmRoot + "/usr", prefix} {
		installed(prefix+"/bin/raftup").mainJob(t, "installed", manifest)
	}

	run("rpm", "--root", rpmRoot, "--erase", "raftup").OK(t)
	if left := filesIn(t, rpmRoot+"/usr"); len(left) > 0 {
		t.Errorf("the erased package has left %v", left)
	}
	dpkgIn(t, root, "--purge", "raftup")
	if _, err := os.Lstat(profile); err == nil {
		t.Error("the purged package has left its AppArmor profile")
	}
	if _, err := os.Stat(root + "/usr"); err == nil {
		t.Errorf("the purged package has left %v", filesIn(t, root+"/usr"))
	}
}
