package metrics

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

func TestSeriesAreBoundedAndLabelsStayText(t *testing.T) {
	const pods = 3 * MaxSeries
	status := Status{Snapshot: state.Snapshot{Slurm: state.NewSlurm([]*slurm.Job{{Partition: "a\"} 1\nforged\xff", State: slurm.Running}}, nil)}}
	exporter := NewExporter(func() Status { return status })
	for index := range pods {
		status.Pods = append(status.Pods, &state.Pod{Namespace: fmt.Sprint("team-", index), Phase: "Running"})
		exporter.CountExit(fmt.Sprint("reason ", index))
	}
	response := httptest.NewRecorder()
	exporter.Handler().ServeHTTP(response, httptest.NewRequest("GET", "/metrics", nil))
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(response.Body.String()))
	if err != nil {
		t.Fatalf("%v\n%s", err, response.Body)
	}
	for _, name := range []string{"raftup_pods", "raftup_container_exits_total"} {
		sum := 0.0
		for _, series := range families[name].GetMetric() {
			sum += series.GetGauge().GetValue() + series.GetCounter().GetValue()
		}
		if count := len(families[name].GetMetric()); count > MaxSeries+1 || sum != pods {
			t.Errorf("%s has %d series that add up to %v", name, count, sum)
		}
	}
	if got := families["raftup_slurm_jobs"].GetMetric()[0].GetLabel()[0].GetValue(); got != "a\"} 1\nforged?" {
		t.Errorf("the partition came through as %q", got)
	}
}
