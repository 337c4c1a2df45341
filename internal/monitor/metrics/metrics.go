// Package metrics serves a summary of the cluster to Prometheus. No label
// holds a pod's name or a job's id, and a metric's series are bounded, or a few for each node.
package metrics

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/monitor/state"
)

const (
	// MaxSeries is the most series of one metric, besides one whose labels are all Overflow.
	MaxSeries = 500
	// Overflow labels the sum of the series that did not fit.
	Overflow = "_other"
	// maxLabel is the longest label value, in bytes: that of a node's name.
	maxLabel = 253
)

// Status is what a scrape reports.
type Status struct {
	state.Snapshot
	// Up says which sources answer.
	Up map[string]bool
	// Written and Dropped count rows by sink.
	Written, Dropped map[string]int64
	BadSlurmLines    int64
	// Credentials are those with which the monitor calls the API server.
	Credentials rest.TLSClientConfig
}

// Exporter makes metrics of a Status at each scrape.
type Exporter struct {
	status func() Status

	mutex sync.Mutex
	exits tally
}

// NewExporter returns an Exporter that calls status at each scrape.
func NewExporter(status func() Status) *Exporter { return &Exporter{status: status, exits: tally{}} }

// CountExit counts a container's end, which may be too brief for any scrape to see.
func (e *Exporter) CountExit(reason string) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	// A counter's series must not move into the overflow later, so the first ones stay.
	if _, known := e.exits[newLabels(reason)]; !known && len(e.exits) >= MaxSeries-1 {
		reason = Overflow
	}
	e.exits.add(reason)
}

// Handler serves /metrics.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	return mux
}

// Describe implements prometheus.Collector, as an unchecked one.
func (*Exporter) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	status := e.status()
	e.mutex.Lock()
	exits := maps.Clone(e.exits)
	e.mutex.Unlock()
	exits.emit(out, "raftup_container_exits_total", "Containers that ended while the monitor watched.", "reason")
	collectPods(out, status.Pods)
	collectNodes(out, status.Snapshot)
	collectVitals(out, status.Nodes, time.Now())
	collectMonitor(out, status)
	collectCertificates(out, status.Credentials)
}

func collectPods(out chan<- prometheus.Metric, pods []*state.Pod) {
	phases, waiting := tally{}, tally{}
	for _, pod := range pods {
		phases.add(pod.Namespace, string(pod.Phase))
		for _, container := range pod.Containers {
			if container.WaitingReason != "" {
				waiting.add(pod.Namespace, container.WaitingReason)
			}
		}
	}
	phases.emit(out, "raftup_pods", "Pods.", "namespace", "phase")
	waiting.emit(out, "raftup_containers_waiting", "Containers that wait to start.", "namespace", "reason")
}

func collectNodes(out chan<- prometheus.Metric, snapshot state.Snapshot) {
	conditions, troubles, jobs, slurmNodes := tally{}, tally{}, tally{}, tally{}
	for _, node := range snapshot.Nodes {
		for _, condition := range node.Conditions {
			conditions.add(condition.Type, string(condition.Status))
			if condition.Trouble() {
				troubles.add(node.Name, condition.Type, string(condition.Status))
			}
		}
	}
	if !snapshot.Slurm.Stale {
		for _, job := range snapshot.Slurm.Jobs {
			jobs.add(job.Partition, string(job.State))
		}
		for _, node := range snapshot.Slurm.Nodes {
			slurmNodes.add(string(node.State))
		}
	}
	conditions.emit(out, "raftup_node_conditions", "Nodes by the status of each condition.", "condition", "status")
	troubles.emit(out, "raftup_node_trouble", "Conditions that are a bad sign, by node.", "node", "condition", "status")
	jobs.emit(out, "raftup_slurm_jobs", "Slurm jobs, with those that ended lately.", "partition", "state")
	slurmNodes.emit(out, "raftup_slurm_nodes", "Slurm nodes.", "state")
}

func collectMonitor(out chan<- prometheus.Metric, status Status) {
	up, written, dropped := tally{}, tally{}, tally{}
	for source, answers := range status.Up {
		up.flag(labels{source}, answers)
	}
	for sink, rows := range status.Written {
		written[labels{sink}] = rows
	}
	for sink, rows := range status.Dropped {
		dropped[labels{sink}] = rows
	}
	up.emit(out, "raftup_monitor_source_up", "Whether a source answers.", "source")
	written.emit(out, "raftup_monitor_written_rows_total", "Rows that a sink took.", "sink")
	dropped.emit(out, "raftup_monitor_dropped_rows_total", "Rows that a sink or the history lost.", "sink")
	tally{{}: status.BadSlurmLines}.emit(out, "raftup_monitor_bad_slurm_lines_total", "Lines of Slurm's output that could not be read.")
}

type labels [3]string

func newLabels(values ...string) (key labels) {
	for index, value := range values {
		key[index] = strings.ToValidUTF8(value[:min(len(value), maxLabel)], "?")
	}
	return key
}

// tally is one metric's series.
type tally map[labels]int64

func (t tally) add(values ...string) { t[newLabels(values...)]++ }

// flag sets a series to 1 or 0.
func (t tally) flag(key labels, holds bool) {
	if t[key] = 0; holds {
		t[key] = 1
	}
}

// emit sends the largest series, and the sum of the others.
func (t tally) emit(out chan<- prometheus.Metric, name, help string, labelNames ...string) {
	if len(t) > MaxSeries {
		overflow := newLabels(slices.Repeat([]string{Overflow}, len(labelNames))...)
		bySize := slices.SortedFunc(maps.Keys(t), func(a, b labels) int { return cmp.Or(cmp.Compare(t[b], t[a]), slices.Compare(a[:], b[:])) })
		for _, key := range bySize[MaxSeries:] {
			value := t[key]
			delete(t, key)
			t[overflow] += value
		}
	}
	t.emitAll(out, name, help, labelNames...)
}

// emitAll sends every series. A name that ends in _total is a counter's.
func (t tally) emitAll(out chan<- prometheus.Metric, name, help string, labelNames ...string) {
	valueType := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		valueType = prometheus.CounterValue
	}
	description := prometheus.NewDesc(name, help, labelNames, nil)
	for key, value := range t {
		out <- prometheus.MustNewConstMetric(description, valueType, float64(value), key[:len(labelNames)]...)
	}
}
