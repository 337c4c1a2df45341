package row

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

var update = flag.Bool("update", false, "rewrite the published JSON Schema")

const schemaFile = "../../../docs/monitoring.schema.json"

func sample() state.Snapshot {
	return state.Snapshot{
		Pods: []*state.Pod{
			{UID: "1", Namespace: "ml", Name: "train", Node: "worker-1", JobID: "7_2", Phase: "Running", Containers: []state.Container{
				{Name: "fetch", Init: true, Exit: &state.Exit{Reason: "Completed"}},
				{Name: "main", Restarts: 1, Running: time.Unix(50, 0), Requests: state.Requests{GPUs: 8}, LastExit: &state.Exit{Code: 137, Reason: "OOMKilled"}},
			}},
			{UID: "2", Namespace: "ml", Name: "waiting", Phase: "Pending", Requests: state.Requests{MilliCPU: 250}},
		},
		Nodes: []*state.Node{{Name: "worker-1", SlurmName: "gpu1", Conditions: []state.Condition{{Type: "Ready", Status: "True", Reason: "KubeletReady", Message: "ok\u009b\x1b"}}}},
		Slurm: state.NewSlurm(
			[]*slurm.Job{{RawID: "9", ID: "7_2", State: slurm.Running, User: "ann", Partition: "h100"}},
			[]*slurm.Node{{Name: "gpu1", State: slurm.Draining, Partitions: []string{"a100"}}}),
	}
}

func encodeSample(t *testing.T, labels Labels, size int) []Chunk {
	t.Helper()
	snapshot := sample()
	chunks, err := Encode(labels.At(time.Unix(3600, 0), Interval, snapshot.Slurm).Snapshot(snapshot), size)
	if err != nil {
		t.Fatal(err)
	}
	return chunks
}

func TestRows(t *testing.T) {
	header := `{"ds":"1969-12-31","collection_unixtime":3600,"cluster":"lab","derived_cluster":"lab`
	job := `"slurm_job_state":"RUNNING","slurm_user":"ann","slurm_partition":"h100"}}` + "\n"
	train := header + `.h100","trigger":"interval","pod":{"name":"train","namespace":"ml","node_name":"worker-1","phase":"Running",`
	want := train + `"restart_count":0,"container_name":"fetch","slurm_job_id":"7_2","uid":"1","init_container":true,"container_state":"terminated","termination_reason":"Completed","exit_code":0,` + job +
		train + `"restart_count":1,"container_name":"main","slurm_job_id":"7_2","uid":"1","init_container":false,"container_state":"running","last_termination_reason":"OOMKilled","last_exit_code":137,"gpu_request":8,"started_unixtime":50,` + job +
		header + `","trigger":"interval","pod":{"name":"waiting","namespace":"ml","phase":"Pending","restart_count":0,"uid":"2","init_container":false,"cpu_request_millicores":250}}` + "\n" +
		header + `.a100","trigger":"interval","node_condition":{"name":"worker-1","condition_type":"Ready","status":"True","reason":"KubeletReady","message":"ok\u009b\u001b","unschedulable":false,"slurm_node_name":"gpu1","slurm_node_state":"draining"}}` + "\n"
	if got := encodeSample(t, Labels{Cluster: "lab", Zone: time.FixedZone("PST", -8*3600), ByPartition: true}, 0)[0].Lines; string(got) != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	plain := string(encodeSample(t, Labels{Cluster: "lab"}, 0)[0].Lines)
	if strings.Count(plain, `"ds":"1970-01-01"`) != 4 || strings.Count(plain, `"derived_cluster":"lab"`) != 4 {
		t.Errorf("by default, got\n%s", plain)
	}
}

func TestChunksHoldWholeRows(t *testing.T) {
	whole := encodeSample(t, Labels{}, 0)[0].Lines
	for size, want := range map[int][]int{1: {1, 1, 1, 1}, len(whole) - 1: {3, 1}, len(whole): {4}} {
		var rows []int
		var joined []byte
		for _, chunk := range encodeSample(t, Labels{}, size) {
			rows, joined = append(rows, chunk.Rows), append(joined, chunk.Lines...)
		}
		if !slices.Equal(rows, want) || !bytes.Equal(joined, whole) {
			t.Errorf("size %d gave chunks of %v rows, want %v:\n%s", size, rows, want, joined)
		}
	}
}

func TestPublishedSchema(t *testing.T) {
	schema, err := jsonschema.For[Payload](nil)
	if err != nil {
		t.Fatal(err)
	}
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "A row of raftup monitor"
	schema.OneOf = []*jsonschema.Schema{{Required: []string{"pod"}}, {Required: []string{"node_condition"}}}
	// Later releases may add fields.
	schema.AdditionalProperties, schema.Properties["pod"].AdditionalProperties, schema.Properties["node_condition"].AdditionalProperties = nil, nil, nil
	want, err := json.MarshalIndent(schema, "", "  ")
	if err == nil && *update {
		err = os.WriteFile(schemaFile, append(want, '\n'), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if published, err := os.ReadFile(schemaFile); err != nil || !bytes.Equal(bytes.TrimSpace(published), want) {
		t.Fatalf("%s is out of date (%v): run this test with -update", schemaFile, err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(encodeSample(t, Labels{}, 0)[0].Lines) {
		var payload map[string]any
		if err := json.Unmarshal(line, &payload); err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(payload); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}
