package soak

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

// change is a command that changes stored state.
type change struct {
	// usual is about how long it takes.
	usual time.Duration
	args  []string
	input []byte
	// holds fails if the change has not been made.
	holds func() error
	// redo, if set, comes before a command that was cut short is given again.
	redo []string
	// tidy takes the change back.
	tidy []string
}

const (
	second    = "second"
	extraPort = "18082"
)

// powerCuts has one fault for each verb that changes state. Each function prepares for its command.
func (v victim) powerCuts() (faults []fault) {
	words := strings.Fields
	do := func(t *testing.T, command string) { v.Raftup(words(command)...).OK(t) }
	shows := func(command, text string, wanted bool) func() error {
		return func() error {
			result := v.Raftup(words(command)...)
			if result.Code != 0 || strings.Contains(result.Stdout, text) != wanted {
				return fmt.Errorf("want %q to be listed: %t, but %s", text, wanted, result)
			}
			return nil
		}
	}
	starts := func() error { return v.Raftup("start", "--name", second).Err() }
	deleteSecond := words("delete --name " + second)
	for _, verb := range []struct {
		name    string
		prepare func(*testing.T, *rand.Rand) change
	}{
		{"status", func(*testing.T, *rand.Rand) change {
			return change{usual: time.Second, args: words("status"), holds: func() error { return nil }}
		}},
		{"create", func(*testing.T, *rand.Rand) change {
			return change{usual: 5 * time.Second, args: words("create --name " + second), holds: starts, redo: deleteSecond, tidy: deleteSecond}
		}},
		{"clone", func(t *testing.T, _ *rand.Rand) change {
			do(t, "create --name "+second)
			do(t, "snapshot save origin --name "+second)
			v.Raftup(deleteSecond...).OK(t)
			t.Cleanup(func() { do(t, "snapshot delete origin") })
			return change{usual: 6 * time.Second, args: words("create --from origin --name " + second), holds: starts, redo: deleteSecond, tidy: deleteSecond}
		}},
		{"snapshot-restore", func(t *testing.T, _ *rand.Rand) change {
			do(t, "create --name "+second)
			do(t, "snapshot save origin --name "+second)
			t.Cleanup(func() { do(t, "snapshot delete origin") })
			do(t, "kubectl --name "+second+" create namespace later")
			holds := func() error {
				return errors.Join(starts(), shows("kubectl --name "+second+" get namespaces", "later", false)())
			}
			return change{usual: 3 * time.Second, args: words("snapshot restore origin --name " + second), holds: holds, tidy: deleteSecond}
		}},
		{"mount-add", func(t *testing.T, _ *rand.Rand) change {
			return change{usual: 150 * time.Millisecond, args: words("mount add /usr/share:/mnt/extra:ro"), holds: shows("mount list", "/mnt/extra", true), tidy: words("mount remove /mnt/extra")}
		}},
		{"delete", func(t *testing.T, _ *rand.Rand) change {
			do(t, "create --name "+second)
			return change{usual: 600 * time.Millisecond, args: deleteSecond, holds: shows("list", second, false)}
		}},
		{"stop", func(*testing.T, *rand.Rand) change {
			return change{usual: time.Second, args: words("stop"), holds: func() error { return nil }}
		}},
		{"start", func(t *testing.T, _ *rand.Rand) change {
			do(t, "stop")
			return change{usual: 7 * time.Second, args: words("start"), holds: func() error { return nil }}
		}},
		{"node-add", func(t *testing.T, _ *rand.Rand) change {
			name := spec.WorkerName(len(v.Spec(t).Nodes))
			// A node that was being added is there whole or not at all.
			return change{usual: 2 * time.Second, args: words("node add"), holds: shows("status", name, true), tidy: words("node remove --force " + name)}
		}},
		{"node-remove", func(t *testing.T, _ *rand.Rand) change {
			name := v.Raftup("node", "add").OK(t)
			return change{usual: time.Second, args: words("node remove --force " + name), holds: shows("status", name, false)}
		}},
		{"node-stop", func(*testing.T, *rand.Rand) change {
			return change{usual: time.Second, args: words("node stop " + storeNode), holds: func() error { return nil }, tidy: words("node start " + storeNode)}
		}},
		{"node-start", func(t *testing.T, _ *rand.Rand) change {
			do(t, "node stop "+storeNode)
			return change{usual: 2 * time.Second, args: words("node start " + storeNode), holds: func() error { return nil }}
		}},
		{"port-add", func(*testing.T, *rand.Rand) change {
			return change{usual: 150 * time.Millisecond, args: words("port add " + extraPort + ":80"), holds: shows("port list", extraPort, true), tidy: words("port remove " + extraPort)}
		}},
		{"port-remove", func(t *testing.T, _ *rand.Rand) change {
			do(t, "port add "+extraPort+":80")
			return change{usual: 150 * time.Millisecond, args: words("port remove " + extraPort), holds: shows("port list", extraPort, false)}
		}},
		{"load-image", func(t *testing.T, random *rand.Rand) change {
			archive, version := newApp(t, random)
			return change{usual: 1500 * time.Millisecond, args: []string{"load-image", archive}, holds: func() error { return v.runsApp(t, version, spec.Names(v.Spec(t).Nodes)...) }, tidy: words("image remove " + appImage)}
		}},
		{"image-remove", func(t *testing.T, random *rand.Rand) change {
			archive, _ := newApp(t, random)
			v.Raftup("load-image", archive).OK(t)
			return change{usual: 300 * time.Millisecond, args: words("image remove " + appImage), holds: shows("image list", appImage, false)}
		}},
		{"snapshot-save", func(t *testing.T, _ *rand.Rand) change {
			return change{usual: 3 * time.Second, args: words("snapshot save saved"), tidy: words("snapshot delete saved"), holds: func() error {
				saved, err := snapshot.Store{Home: harness.Home()}.Open(t.Context(), "saved")
				if err != nil {
					return err
				}
				return saved.Close()
			}}
		}},
		{"snapshot-save-file", func(t *testing.T, _ *rand.Rand) change {
			file := filepath.Join(v.disk.Dir, "saved.tar.zst")
			t.Cleanup(func() { harness.Must(t, os.Remove(file)) })
			return change{usual: 3 * time.Second, args: words("snapshot save --file " + file), holds: func() error { return harness.Run(exec.Command("tar", "-tf", file)).Err() }}
		}},
		{"snapshot-delete", func(t *testing.T, _ *rand.Rand) change {
			do(t, "snapshot save saved")
			return change{usual: 200 * time.Millisecond, args: words("snapshot delete saved"), holds: shows("snapshot list", "saved", false)}
		}},
		{"volume-create", func(*testing.T, *rand.Rand) change {
			return change{usual: time.Second, args: words("volume create extra --plugin ext4 --size 32Mi"), holds: shows("volume list", "extra", true), tidy: words("volume delete extra")}
		}},
		{"volume-resize", func(t *testing.T, _ *rand.Rand) change {
			do(t, "volume create extra --plugin ext4 --size 32Mi")
			return change{usual: time.Second, args: words("volume resize extra --size 48Mi"), holds: shows("volume status extra", "48 MiB", true), tidy: words("volume delete extra")}
		}},
		{"volume-import", func(t *testing.T, random *rand.Rand) change {
			do(t, "volume create extra --size 32Mi")
			text := fmt.Sprint(random.Uint64())
			return change{
				usual: 300 * time.Millisecond, args: words("volume import extra"), input: imagetest.Files{"imported": []byte(text)}.Tar(),
				holds: func() error {
					harness.Eventually(t, "the node to serve its volumes", func() error {
						if result := v.Raftup(words("volume export extra")...); !strings.Contains(result.Stderr, "has not finished") {
							return result.Err()
						}
						return nil
					})
					return shows("volume export extra", text, true)()
				},
				tidy: words("volume delete extra"),
			}
		}},
		{"volume-delete", func(t *testing.T, _ *rand.Rand) change {
			do(t, "volume create extra --plugin ext4 --size 32Mi")
			return change{usual: time.Second, args: words("volume delete extra"), holds: shows("volume list", "extra", false)}
		}},
	} {
		faults = append(faults, fault{"cut-power-at-" + verb.name, func(t *testing.T, random *rand.Rand) { v.cutPower(t, random, verb.prepare(t, random)) }})
	}
	return faults
}

// strike calls cut at a random moment of a command, or as soon as that has returned.
func strike(t *testing.T, random *rand.Rand, cmd *exec.Cmd, usual time.Duration, cut func(*os.Process)) (acknowledged bool) {
	var said strings.Builder
	cmd.Stderr, cmd.WaitDelay = &said, time.Second
	harness.Must(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its state says how it ended.
		close(ended)
	}()
	select {
	case <-ended:
		if !cmd.ProcessState.Success() {
			t.Fatalf("%s: %s", cmd.ProcessState, &said)
		}
	case <-time.After(between(random, 0, 2*usual)):
	}
	cut(cmd.Process)
	<-ended
	t.Log("acknowledged:", cmd.ProcessState.Success())
	return cmd.ProcessState.Success()
}

// cutPower wants what a command acknowledged to hold after the next start. If it did not, giving it again must finish the change.
func (v victim) cutPower(t *testing.T, random *rand.Rand, c change) {
	command := func() *exec.Cmd {
		cmd := v.Command(c.args...)
		cmd.Stdin = bytes.NewReader(c.input)
		return cmd
	}
	acknowledged := strike(t, random, command(), c.usual, func(command *os.Process) { v.disk.CutPower(t, command) })
	v.Raftup("start").OK(t)
	awaitAddons(t, v.Cluster)
	if !acknowledged && (c.redo != nil || c.args[0] == "load-image" || c.holds() != nil) {
		if c.redo != nil {
			v.Raftup(c.redo...).OK(t)
		}
		// The operator may have finished a change to a volume meanwhile.
		if again := harness.Run(command()); again.Code != 0 && c.holds() != nil {
			t.Fatal(again)
		}
	}
	harness.Must(t, c.holds())
	if c.tidy != nil {
		v.Raftup(c.tidy...).OK(t)
	}
}

// newApp writes an image with a new version in /version, and enough else to take a while.
func newApp(t *testing.T, random *rand.Rand) (archive, version string) {
	base, err := harness.BusyboxImage()
	harness.Must(t, err)
	archive, version = filepath.Join(t.TempDir(), "app.tar"), fmt.Sprint(random.Uint32())
	writeImage(t, archive, base, imagetest.Files{"version": []byte(version), "ballast": bytes.Repeat([]byte(version), 2<<20)})
	return archive, version
}

func (v victim) runsApp(t *testing.T, version string, nodes ...string) (err error) {
	for _, node := range nodes {
		pod := harness.Pod(metav1.NamespaceDefault, node+"-"+version, node, "cat /version")
		pod.Spec.RestartPolicy, pod.Spec.Containers[0].Image, pod.Spec.Containers[0].ImagePullPolicy = "Never", appImage, "Never"
		if got := v.Logs(t, v.AwaitPod(t, v.CreatePod(t, pod), harness.Ended)); got != version {
			err = errors.Join(err, fmt.Errorf("%s runs version %q, not %s", node, got, version))
		}
		v.Kubectl("delete", "pod", pod.Name).OK(t)
	}
	return err
}
