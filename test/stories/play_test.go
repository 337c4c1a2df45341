package stories

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/monitor"
	"raftup.dev/raftup/internal/monitor/kube"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
	"raftup.dev/raftup/test/stories/tape"
)

const (
	// hostAddress is host.raftup.internal in the range that the cluster is given.
	hostAddress   = "10.213.0.254"
	sharedWorkers = 2
	// atOnce is how many stories two cores carry.
	atOnce = 20
)

// theatre is the one cluster of all stories. Each has its own namespace, monitor and Slurm there.
type theatre struct {
	*harness.Cluster
	// dir holds each Slurm's folder, and has the same path in the nodes.
	dir       string
	nodes     map[string]*nodeSettings
	hostPorts []int
	lastPort  int
	// slowOnes counts the slow stories that have not reached their long wait, for which the others make way.
	slowOnes sync.WaitGroup
	seats    chan struct{}
}

type nodeSettings struct {
	Memory string   `json:"memory,omitempty"`
	Ports  []string `json:"ports,omitempty"`
}

func playAll(t *testing.T) {
	th := &theatre{dir: filepath.Join(harness.Scratch(), "slurm"), nodes: map[string]*nodeSettings{}, lastPort: 7000, seats: make(chan struct{}, atOnce)}
	harness.Must(t, os.Mkdir(th.dir, 0o755))
	for range sharedWorkers {
		th.addWorker("")
	}
	for _, s := range allStories() {
		if s.slow && *quick {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			st := th.cast(t, s)
			// Slurm's pings keep time from its start, so an early start shortens the wait.
			if s.slow {
				st.startController()
				th.slowOnes.Add(1)
				st.leaveSeat = sync.OnceFunc(th.slowOnes.Done)
			}
			t.Parallel()
			if !s.slow {
				th.slowOnes.Wait()
				th.seats <- struct{}{}
				st.leaveSeat = sync.OnceFunc(func() { <-th.seats })
			}
			defer st.leaveSeat()
			st.perform()
		})
	}
	// The stories go on once this returns.
	th.create(t)
}

func (th *theatre) addWorker(memory string) string {
	name := fmt.Sprint("worker-", len(th.nodes)+1)
	th.nodes[name] = &nodeSettings{Memory: memory}
	return name
}

// cast gives a story its workers, and the ports by which its Slurm's daemons reach each other.
func (th *theatre) cast(t *testing.T, s story) *stage {
	st := &stage{T: t, theatre: th, story: s, slurmdPorts: map[string]string{}}
	for range s.alone {
		st.workers = append(st.workers, th.addWorker(s.memory))
	}
	if s.alone == 0 {
		st.workers = []string{"worker-1", "worker-2"}
	}
	st.a, st.b = st.workers[0], st.workers[len(st.workers)-1]
	if s.layout == noSlurm {
		return st
	}
	hosts := map[string]string{st.a: st.a, st.b: st.b}
	if s.layout != onNodes {
		hosts = map[string]string{slurmdPod: st.a}
	}
	for slurmNode, worker := range hosts {
		th.lastPort++
		st.slurmdPorts[slurmNode] = fmt.Sprint(th.lastPort)
		th.nodes[worker].Ports = append(th.nodes[worker].Ports, fmt.Sprint(th.lastPort, ":", th.lastPort))
	}
	th.lastPort++
	st.controllerPort, th.hostPorts = fmt.Sprint(th.lastPort), append(th.hostPorts, th.lastPort)
	return st
}

func (th *theatre) create(t *testing.T) {
	nodes, nodesErr := json.Marshal(th.nodes)
	hostPorts, portsErr := json.Marshal(append([]int{}, th.hostPorts...))
	config := filepath.Join(harness.Scratch(), "cluster.yaml")
	harness.Must(t, errors.Join(nodesErr, portsErr, os.WriteFile(config, fmt.Appendf(nil, `apiVersion: raftup.dev/v1
kind: Cluster
network: {nodes: 10.213.0.0/23}
nodeDefaults: {mounts: ["%[1]s:%[1]s"], kubeletArgs: [--volume-stats-agg-period=10s]}
nodes: %s
hostPorts: %s
`, th.dir, nodes, hostPorts), 0o644)))
	began := time.Now()
	th.Cluster = harness.Create(t, "--config", config)
	th.LoadBusybox(t)
	t.Logf("made %d workers in %.0f s", len(th.nodes), time.Since(began).Seconds())
}

// perform plays the story before a monitor, and checks both that monitor's history and the tape.
func (s *stage) perform() {
	_, err := s.Client.CoreV1().Namespaces().Create(s.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.story.name}}, metav1.CreateOptions{})
	harness.Must(s, err)
	harness.Eventually(s, "the ServiceAccount", func() error {
		_, err := s.Client.CoreV1().ServiceAccounts(s.story.name).Get(s.Context(), "default", metav1.GetOptions{})
		return err
	})
	s.startSlurm()
	history := filepath.Join(s.TempDir(), "history.db")
	stop := s.startMonitor(history)
	s.story.play(s)
	// Its monitor may hear of a change a moment after the story does.
	time.Sleep(2 * time.Second)
	s.awaitLook()
	stop()

	recording := s.recorder.Tape()
	text := strings.NewReplacer(harness.Scratch(), "/scratch", s.Cluster.Name, "lab").Replace(recording.String())
	if *record {
		harness.Must(s, os.WriteFile(tapePath(s.story), []byte(text), 0o644))
	}
	cast := casting(s.workers)
	for _, w := range s.story.want {
		if !strings.HasSuffix(w.ask, "@") {
			args := append([]string{"why", "--history", history, "-o", "json"}, strings.Fields(cast(w.ask))...)
			w.check(s.T, cast, new(harness.DecodeJSON[why.Answer](s, harness.Raftup(args...))))
		}
	}
	checkTape(s.T, s.story, text)
	// Make room for the other stories.
	if s.story.alone == 0 {
		harness.Must(s, s.Client.CoreV1().Pods(s.story.name).DeleteCollection(s.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
}

func (s *stage) startMonitor(history string) (stop func()) {
	kubernetes, err := kube.NewSource(s.REST, kube.Scope{}, kube.DefaultMapping())
	harness.Must(s, err)
	header, commands := tape.Header{Workers: s.workers, Slurm: s.slurm != nil, Accounting: s.story.accounting}, slurm.Commands{Timeout: monitor.DefaultSlurmTimeout}
	config := tape.Config(history)
	if s.slurm != nil {
		commands.Config = s.slurm.Config()
	}
	s.recorder = tape.NewRecorder(header, s.story.name, kubernetes, commands)
	if config.Kubernetes = s.recorder; s.slurm != nil {
		config.Slurm = s.recorder
	}
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan error, 1)
	go func() { ended <- monitor.Run(ctx, config) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			s.Error(err)
		}
	})
	s.Cleanup(stop)
	harness.Eventually(s, "the monitor", func() error {
		return harness.Raftup("why", "--history", history, "node", s.a).Err()
	})
	return stop
}
