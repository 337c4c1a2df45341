package stories

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/test/harness"
)

const (
	// slurmdPod is the name in Slurm of the node that is a pod.
	slurmdPod = "gpu-0"
	forever   = "sleep 3600"
)

func (s *stage) startController() {
	if s.slurm == nil {
		s.slurm = harness.StartSlurmController(s, harness.SlurmSetup{
			Parent: s.dir, Port: s.controllerPort, Nodes: s.slurmdPorts, Accounting: s.story.accounting, Settings: s.story.settings,
		})
	}
}

func (s *stage) startSlurm() {
	if s.story.layout == noSlurm {
		return
	}
	if s.startController(); s.story.layout != onNodes {
		return
	}
	config := s.slurm.ConfigVia(s, hostAddress)
	for node := range s.slurmdPorts {
		harness.StartBackground(s, s.Command("node", "shell", node, "--", "/usr/sbin/slurmd", "-D", "-f", config, "-N", node))
	}
	for node := range s.slurmdPorts {
		s.slurm.AwaitIdle(s, node)
	}
}

// startSlurmdPod runs the node's own slurmd in a pod with the labels of Slinky's operator or of SUNK. On cue, it runs out of memory.
func (s *stage) startSlurmdPod(changes ...func(*corev1.Pod)) *corev1.Pod {
	slurmd := fmt.Sprintf("/usr/sbin/slurmd -D -f %s -N %s & ", s.slurm.ConfigVia(s, hostAddress), slurmdPod)
	pod := s.pod(slurmdPod, slurmd+onCue(eatsMemory), limited)
	if s.story.layout == slinky {
		pod.Name, pod.Labels["nodeset.slinky.slurm.net/pod-hostname"] = "slurm-worker-0", slurmdPod
	} else {
		pod.Labels["sunk.coreweave.com/nodeset"] = "gpu"
	}
	port, err := strconv.ParseInt(s.slurmdPorts[slurmdPod], 10, 32)
	harness.Must(s, err)
	container := &pod.Spec.Containers[0]
	container.Name, container.Ports = "slurmd", []corev1.ContainerPort{{ContainerPort: int32(port), HostPort: int32(port)}}
	container.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	for index, path := range []string{s.slurm.Dir, "/usr", "/lib", "/lib64", "/etc/alternatives", "/etc/passwd", "/etc/group"} {
		name := fmt.Sprint("host-", index)
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: index > 0})
	}
	for _, change := range changes {
		change(pod)
	}
	pod = s.run(pod)
	s.Cleanup(func() {
		if s.Failed() {
			s.Log(s.Kubectl("logs", "--namespace", pod.Namespace, pod.Name, "--container=slurmd", "--tail=20"))
		}
	})
	s.slurm.AwaitIdle(s, slurmdPod)
	return pod
}

// awaitLook waits until the monitor has seen Slurm as it is now.
func (s *stage) awaitLook() {
	now := time.Now()
	harness.Eventually(s, "a look at Slurm", func() error {
		if s.slurm != nil && !s.recorder.LookedSince(now) {
			return errors.New("there was none")
		}
		return nil
	})
}

// start runs a job on $A, or in the slurmd's pod, until the monitor has seen that. The story's jobs count from 1.
func (s *stage) start(script string, args ...string) string {
	if s.story.layout == onNodes {
		args = append([]string{"--nodelist=" + s.a}, args...)
	}
	id := s.slurm.Submit(s, script, args...)
	s.await(id, "RUNNING")
	s.awaitLook()
	return id
}

// onRelease is a job's script that waits for release.
func onRelease(script string) string {
	return `until rm "release-$SLURM_JOB_ID" 2>/dev/null; do sleep 0.5; done; ` + script
}

func (s *stage) release(id, state string) {
	harness.Must(s, os.WriteFile(filepath.Join(s.slurm.Dir, "release-"+id), nil, 0o600))
	s.await(id, state)
}

// await waits until a job's state or reason is as given, for as long as Slurm may take to give up on a node.
func (s *stage) await(id, want string) {
	s.Helper()
	patience := harness.Patience
	if s.story.slow {
		patience = 10 * time.Minute
	}
	for began := time.Now(); ; time.Sleep(min(500*time.Millisecond+time.Since(began)/20, 2*time.Second)) {
		result := s.slurm.Run("squeue", "--noheader", "--array", "--states=all", "--format=%T %r", "--jobs="+id)
		if strings.Contains(result.Stdout, want) {
			return
		} else if time.Since(began) > patience {
			s.Fatalf("job %s is not %s: %s", id, want, result)
		}
	}
}

func (s *stage) command(name string, args ...string) {
	s.Helper()
	s.slurm.Run(name, args...).OK(s)
}

func (s *stage) setNode(node, state, reason string) {
	s.command("scontrol", "update", "NodeName="+node, "State="+state, "Reason="+reason)
}

func (s *stage) drain(node string) { s.setNode(node, "DRAIN", "new firmware") }

// runAgain starts a requeued job on $B, without Slurm's pause of two minutes.
func (s *stage) runAgain(id string) {
	s.await(id, "PENDING")
	s.awaitLook()
	s.command("scontrol", "update", "JobId="+id, "ReqNodeList="+s.b, "StartTime=now")
	s.await(id, "RUNNING")
}
