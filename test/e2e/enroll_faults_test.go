package e2e

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

func TestEnrollFaultsAsRoot(t *testing.T) {
	c, lab := harness.Create(t, "--disable", "operator,metrics-server"), harness.NewLab(t)
	office := lab.Subnet(t, "198.18.1", 1500)
	oak, twin := lab.Machine(t, "oak", office, 11), lab.Machine(t, "oak_twin", office, 12)
	enroll := func(args ...string) harness.Result { return harness.Run(lab.Enroll(c, args...)) }
	untouched := oak.Shell(machineState).OK(t)
	isClean := func(t *testing.T) {
		t.Helper()
		harness.Eventually(t, "a clean machine", func() error { return isAsItWas(oak, untouched) })
		if machines := c.Spec(t).Machines; len(machines) > 0 {
			t.Fatalf("machines = %+v", machines)
		}
		socket, err := net.ListenUDP("udp4", &net.UDPAddr{Port: spec.TunnelPort})
		harness.Must(t, err)
		socket.Close()
	}
	// cutAt breaks every SSH connection to the machine once the command has said something.
	cutAt := func(t *testing.T, said string) {
		t.Helper()
		running := harness.StartBackground(t, lab.Enroll(c, "oak"))
		harness.Eventually(t, said, func() error { return harness.Contains(running.Log(), said) })
		oak.Shell(`for p in /proc/[0-9]*; do grep -qa '^sshd[a-z-]*: root' $p/cmdline && kill -9 ${p#/proc/}; done; true`).OK(t)
		if running.Wait() == nil {
			t.Fatal("it succeeded")
		}
		harness.Must(t, harness.Contains(running.Log(), "error: oak: "))
		harness.Must(t, harness.Contains(running.Log(), "connection was cut"))
	}

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"logging in", func(t *testing.T) {
			c.Raftup("enroll", "--ssh-config", lab.Config, "oak").Fails(t, "oak: the host key is unknown", "--accept-new-host-key")
			enroll("--", "-oProxyCommand=false").Fails(t, "[USER@]HOST")
			enroll("nobody@oak").Fails(t, "nobody@oak: ssh cannot log in", "Permission denied")
			for user, password := range map[string]string{harness.PasswordUser: "wrong-secret", harness.PlainUser: harness.SudoPassword} {
				cmd := lab.Enroll(c, "--ssh-user", user, "--sudo-password-stdin", "oak")
				cmd.Stdin = strings.NewReader(password)
				result := harness.Run(cmd)
				if result.Fails(t, "oak: sudo refuses"); strings.Contains(result.String(), password) {
					t.Errorf("the password is shown: %s", result)
				}
			}
			lab.Configure(t, "Host impostor\n  HostName 198.18.1.12\n  HostKeyAlias 198.18.1.11\n  User root\n")
			enroll("impostor").Fails(t, "impostor: the host key has changed")
			isClean(t)
		}},
		{"full disk", func(t *testing.T) {
			oak.Shell("mount -t tmpfs -o size=1m full /opt").OK(t)
			enroll("oak").Fails(t, "oak: its disk is too full")
			// That refusal also shows, at little cost, that a login has worked.
			t.Run("under sudo", func(t *testing.T) { enrollUnderSudo(t, c, lab).Fails(t, "its disk is too full") })
			t.Run("on a terminal", func(t *testing.T) {
				harness.Must(t, harness.Contains(enrollOnTerminal(t, c, lab), "its disk is too full"))
			})
			oak.Shell("umount /opt").OK(t)
			isClean(t)
		}},
		{"cut in the upload", func(t *testing.T) {
			cutAt(t, "uploading")
			isClean(t)
		}},
		{"another architecture", func(t *testing.T) {
			oak.Shell(`printf '#!/bin/sh\n[ $1 = -m ] && echo s390x || echo Linux\n' >/tmp/uname && chmod +x /tmp/uname && mount --bind /tmp/uname $(command -v uname)`).OK(t)
			enroll("oak").Fails(t, "the machine is s390x", "--binary")
			enroll("oak", "--binary", harness.NextRelease(t)).Fails(t, "the machine is s390x")
			// This one is chosen and uploaded, and the machine that only claims to be s390x cannot run it.
			enroll("oak", "--binary", headerFor(t, elf.EM_S390)).Fails(t, "oak: uploading the executable (0 MiB", "oak: upload the executable to /opt")
			oak.Shell("umount $(command -v uname)").OK(t)
			isClean(t)
		}},
		{"preflight", func(t *testing.T) {
			oak.Shell(`mkdir -p /var/lib/kubelet/pods && ip route add 10.244.7.0/24 dev eth0 &&
				nft 'table ip wall { chain in { type filter hook input priority 0; meta l4proto udp drop; }; }'`).OK(t)
			enroll("oak", "--node-name", "oak").Fails(t, "another kubelet's files", "overlaps", "10.244.7.0/24", "in either direction")
			oak.Shell("rm -r /var/lib/kubelet && ip route delete 10.244.7.0/24 && nft delete table ip wall").OK(t)
			isClean(t)
		}},
		{"dry run", func(t *testing.T) {
			plan := uploadThrough(t, oak, "gzip", func() harness.Result { return enroll("oak", "--dry-run") })
			for _, want := range []string{"clock", "nftables", "would change the kernel setting net.ipv4.ip_forward from 0 to 1", "would record the Host oak", "planned"} {
				harness.Must(t, harness.Contains(plan, want))
			}
			isClean(t)
		}},
		{"print the Host", func(t *testing.T) {
			apply := c.Command("kubectl", "apply", "--dry-run=server", "-f", "-")
			apply.Stdin = strings.NewReader(uploadThrough(t, oak, "cat", func() harness.Result { return enroll("oak", "--print-host") }))
			harness.Must(t, harness.Contains(harness.Run(apply).OK(t), "host.raftup.dev/oak created"))
			c.Kubectl("get", "host", "oak").Fails(t, "not found")
		}},
		{"cut while waiting, and resumed beside a failure", func(t *testing.T) {
			cutAt(t, "waiting for the node")
			result := enroll("oak", "oak_twin")
			result.Fails(t, "oak: Ready", "oak_twin and oak (198.18.1.11) would both be the node oak")
			if strings.Contains(result.Stderr, "oak: uploading") {
				t.Errorf("the executable was uploaded again: %s", result)
			}
			twin.Shell("test ! -e " + nodefs.StateDir).OK(t)
		}},
		{"changed configuration", func(t *testing.T) {
			agent := nodefs.Executable + " agent"
			oak.Shell("echo >>" + nodefs.ConfigFile).OK(t)
			oak.Shell(agent).Fails(t, "does not match its hash")
			oak.Shell("rm " + nodefs.ConfigFile + ".sha256 && " + nodefs.Executable + " machine stop").OK(t)
			oak.Shell("ls -l /proc/[0-9]*/exe | grep /opt/raftup").Fails(t)
			oak.Shell(nodefs.Executable + " machine start").OK(t)
			harness.Eventually(t, "an agent without a hash", func() error { return c.Raftup("node", "logs", "oak", "agent").Err() })
		}},
		{"reinstalled", func(t *testing.T) {
			before := *c.Spec(t).Machine("oak")
			oak.PowerOff(t)
			for _, dir := range []string{nodefs.StateDir, nodefs.KubeletDir, "/opt/raftup", "/var/log/pods"} {
				harness.Must(t, os.RemoveAll(oak.Root+dir))
			}
			harness.Must(t, oak.Network.Do(func() error {
				return exec.Command("sh", "-c", "ip link delete raftup0 && ip route flush type unreachable && nft flush ruleset && echo 0 >/proc/sys/net/ipv4/ip_forward").Run()
			}))
			oak.PowerOn(t)
			// With an executable of its own, its built-in images are made from that one's programs.
			enroll("oak", "--binary", harness.NextRelease(t)).OK(t)
			_, err := os.Stat(registry.ProgramsDir(c.Folder.ImagesDir(), "oak") + "/pause")
			harness.Must(t, err)
			c.RunPod(t, harness.Pod("default", "idle", "oak", harness.Idle))
			if after := c.Spec(t).Machine("oak"); after.PublicKey == before.PublicKey || after.Address != before.Address {
				t.Errorf("it was %+v, and is %+v", before, after)
			}
		}},
		{"the last one leaves", func(t *testing.T) {
			oak.Shell("cd " + nodefs.StateDir + ` && mkdir -p volumes/id volume-records && echo data >volumes/id/file &&
				printf '{"formatVersion": 1, "state": "ready", "id": "id", "plugin": "mkdir", "path": "%s"}' "$PWD/volumes/id" >volume-records/id.json`).OK(t)
			c.Raftup("unenroll", "oak", "--delete-volumes").OK(t)
			oak.Shell("test ! -e " + nodefs.StateDir + " && test ! -e /opt/raftup").OK(t)
			untouched = oak.Shell(machineState).OK(t)
			isClean(t)
		}},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

// uploadThrough hides the unpackers that are better than the given one, and returns what enroll prints then.
func uploadThrough(t *testing.T, machine *harness.Machine, unpacker string, enroll func() harness.Result) string {
	t.Helper()
	better, _, _ := strings.Cut("zstd gzip cat", unpacker)
	hidden := machine.Shell("for name in " + better + "; do path=$(command -v $name) && echo $path && mount --bind /dev/null $path; done").OK(t)
	result := enroll()
	machine.Shell("umount " + strings.Join(strings.Fields(hidden), " ")).OK(t)
	harness.Must(t, harness.Contains(result.Stderr, "through "+unpacker))
	return result.OK(t)
}

// headerFor writes an executable for another processor, with no code in it.
func headerFor(t *testing.T, processor elf.Machine) string {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(processor), Version: uint32(elf.EV_CURRENT)}
	copy(header.Ident[:], elf.ELFMAG+string([]byte{byte(elf.ELFCLASS64), byte(elf.ELFDATA2MSB), byte(elf.EV_CURRENT)}))
	content, err := binary.Append(nil, binary.BigEndian, header)
	path := filepath.Join(t.TempDir(), "raftup")
	harness.Must(t, errors.Join(err, os.WriteFile(path, content, 0o755)))
	return path
}
