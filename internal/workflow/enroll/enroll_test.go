package enroll

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

func readInventory(t *testing.T, text string, defaults Request) ([]Request, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "machines")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	requests, err := Inventory{Path: path}.Read(caller.User{UID: os.Geteuid(), Home: "/home/me"}, defaults, t.Logf)
	if err == nil {
		err = validateAll(requests)
	}
	return requests, err
}

func TestInventoryReadsAlikeHoweverItIsSaved(t *testing.T) {
	const text = "# GPUs\nadmin@gpu-01 pool=gpu label=a=b\tssh-port=2222 # new\n\ngpu-02 node-name=two address=10.0.0.2 mtu=1400\n"
	defaults := Request{Pool: "cpu", Labels: map[string]string{"x": "y"}}
	want := []Request{
		{SSH: spec.SSH{Destination: "admin@gpu-01", Port: 2222}, Pool: "gpu", Labels: map[string]string{"x": "y", "a": "b"}},
		{SSH: spec.SSH{Destination: "gpu-02"}, Pool: "cpu", Labels: map[string]string{"x": "y"}, NodeName: "two", Address: netip.MustParseAddr("10.0.0.2"), MTU: 1400},
	}
	for _, saved := range []string{
		text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.TrimSpace(text),
		strings.ReplaceAll(text, " ", "\u00a0"), "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
	} {
		if got, err := readInventory(t, saved, defaults); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", saved, got, err)
		}
	}
}

func TestBadInventory(t *testing.T) {
	var many strings.Builder
	for i := range spec.MaxMachines + 1 {
		fmt.Fprintln(&many, fmt.Sprint("host", i))
	}
	for text, want := range map[string]string{
		"# nothing\n":                     "lists no machine",
		"a\nb colour=red":                 `machines:2: "colour=red": write KEY=VALUE`,
		"a b":                             "write KEY=VALUE",
		`a site="two words"`:              "without spaces or quotes",
		"a pool=x pool=y":                 "pool is given twice",
		"a\na":                            "a is given twice",
		"a node-name=n\nb node-name=n":    "same node name",
		"a ssh-port=0":                    "from 1 to 65535",
		"a address=::1":                   "IPv4",
		"a firewall=off":                  "use open or keep",
		"a mtu=500":                       "from 1000",
		"a taint=x":                       "EFFECT",
		"-oProxyCommand":                  "[USER@]HOST",
		"$(reboot)":                       "[USER@]HOST",
		"hosts:\n- a":                     "must be a mapping",
		"a[1-251]":                        "at most 250",
		"a[1-9999]\nb[1-2]":               "machines:2: more than 10000",
		"a[1-2] node-name=n":              "same node name",
		"a cpus=0":                        "too few",
		"a kubelet-arg=v=2":               "--name=value",
		"a volume-dir=data":               "absolute",
		"a volume-dir=/a volume-dir=/a/b": "in or around",
		"a ansible_port=ssh":              "machines:1: ansible_port",
		"a ansible_host=-oProxyCommand":   "[USER@]HOST",
		"a ansible_user='$(reboot)'":      "ansible_user",
		"a ansible_connection=local":      "--limit '!a'",
		many.String():                     "at most 250",
		strings.Repeat("#", 1<<20) + "\n": "larger than the limit",
	} {
		if _, err := readInventory(t, text, Request{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestJudgeSkew(t *testing.T) {
	for skew, want := range map[time.Duration]checkup.Verdict{time.Second: checkup.OK, 30 * time.Second: checkup.Warning, -20 * time.Minute: checkup.Failed} {
		if finding := judgeSkew(skew); finding.Verdict != want || strings.Contains(finding.Detail, "behind") != (skew < 0) {
			t.Errorf("%s: %+v", skew, finding)
		}
	}
}

func TestAnotherArchitectureIsRefusedBeforeTheUpload(t *testing.T) {
	program, err := openExecutable("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	if _, err = (executables{program}).of("sparc64"); err == nil || !strings.Contains(err.Error(), "sparc64") {
		t.Errorf("error = %v", err)
	}
	if _, err := openExecutable("enroll.go"); err == nil || !strings.Contains(err.Error(), "not a Linux executable") {
		t.Errorf("error = %v", err)
	}
}

func TestAnsibleInventoryGoesBeforeFlags(t *testing.T) {
	defaults := Request{Pool: "gpu", SSH: spec.SSH{User: "flag", Port: 22}}
	got, err := readInventory(t, "[gpus]\na\nb:2222 ansible_host=10.0.0.2 ansible_user=me ansible_ssh_private_key_file=~/key", defaults)
	want := []Request{
		{Pool: "gpu", SSH: spec.SSH{Destination: "a", User: "flag", Port: 22}},
		{Pool: "gpu", SSH: spec.SSH{Destination: "10.0.0.2", User: "me", Port: 2222, Identity: "/home/me/key"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEnrollingAgainKeepsWhatIsNotNamed(t *testing.T) {
	enroll := func(line string, before spec.Machine) spec.Machine {
		requests, err := readInventory(t, line, Request{})
		if err != nil {
			t.Fatal(err)
		}
		return requests[0].over(before)
	}
	first := enroll("a cpus=2 memory=4Gi label=a=b taint=t:NoSchedule kubelet-arg=--v=2 kubelet-arg=--max-pods=9 volume-dir=/a", spec.Machine{})
	damaged := first
	damaged.HostProblem = "is missing"
	for _, line := range []string{"a", "a kubelet-arg=--v=2 volume-dir=/a"} {
		if again := enroll(line, damaged); !spec.Alike(again, first) {
			t.Errorf("%s: got %+v", line, again)
		}
	}
	want := enroll("a cpus=3 memory=4Gi label=a=b taint=t:NoSchedule kubelet-arg=--max-pods=9 kubelet-arg=--v=4 volume-dir=/a volume-dir=/b", spec.Machine{})
	if got := enroll("a cpus=3 kubelet-arg=--v=4 volume-dir=/b", first); !spec.Alike(got, want) {
		t.Errorf("got %+v", got)
	}
}

// programFor writes the header of an executable.
func programFor(t *testing.T, machine elf.Machine, path string) string {
	t.Helper()
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1}
	content, err := binary.Append(nil, binary.LittleEndian, header)
	if err := errors.Join(err, os.WriteFile(path, append(content, path...), 0o755)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnExecutableIsFoundForEachArchitecture(t *testing.T) {
	installed := t.TempDir()
	t.Setenv(release.InstalledVariable, installed)
	beside := programFor(t, elf.EM_S390, filepath.Join(installed, release.SiblingName("s390x")))
	programFor(t, elf.EM_RISCV, filepath.Join(installed, "raftup-0.0.1-linux-riscv64"))
	if err := os.WriteFile(filepath.Join(installed, release.SiblingName("ppc64le")), []byte("cut off"), 0o755); err != nil {
		t.Fatal(err)
	}
	named := programFor(t, elf.EM_S390, filepath.Join(t.TempDir(), "named"))
	for flag, want := range map[string]string{"": beside, named: named} {
		all, err := openExecutables(flag, "")
		if err != nil {
			t.Fatal(err)
		}
		id, _ := release.IDOf(want)
		if found, err := all.of("s390x"); err != nil || found.release != id {
			t.Errorf("with --binary %q it does not take %s: %v", flag, want, err)
		}
		if _, err := all.of("riscv64"); err == nil || !strings.Contains(err.Error(), release.SiblingName("riscv64")+" into "+installed) {
			t.Errorf("with only another version's executable: %v", err)
		}
	}
}
