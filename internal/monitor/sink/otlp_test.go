package sink

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	logspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/protobuf/proto"

	"raftup.dev/raftup/internal/monitor/row"
)

func tenRows(t *testing.T) row.Chunk {
	return row.Chunk{Lines: bytes.Repeat(chunkOf(t, "").Lines, 10), Rows: 10}
}

func status(code int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
	}
}

func partialSuccess(rejected int64, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		body, _ := proto.Marshal(&logspb.ExportLogsServiceResponse{PartialSuccess: &logspb.ExportLogsPartialSuccess{RejectedLogRecords: rejected, ErrorMessage: message}})
		w.Header().Set("Content-Type", "application/x-protobuf")
		_, _ = w.Write(body)
	}
}

// openReceiver gives the first request that answer, and takes all others.
func openReceiver(t *testing.T, first http.HandlerFunc) (_ *OTLP, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); requests.Add(1) == 1 {
			first(w, r)
		}
	}))
	t.Cleanup(server.Close)
	otlp, err := NewOTLP(t.Context(), OTLPOptions{Endpoint: server.URL, Timeout: 3 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	return otlp, requests
}

func TestOTLPSendsAgainOnlyWhatItMay(t *testing.T) {
	type outcome struct {
		answer            http.HandlerFunc
		requests, dropped int64
		logged            string
	}
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for range 1000 {
			_, _ = w.Write(make([]byte, 64<<10))
		}
	}
	tests := map[string]outcome{
		"success":                 {status(200, ""), 1, 0, ""},
		"partial success":         {partialSuccess(3, "too old"), 1, 3, "too old"},
		"an empty partial one":    {partialSuccess(0, ""), 1, 0, ""},
		"a warning":               {partialSuccess(0, "deprecated"), 1, 0, "deprecated"},
		"more rejected than sent": {partialSuccess(1<<62, ""), 1, 10, "rows=10"},
		"fewer than none":         {partialSuccess(-1, "odd"), 1, 0, "odd"},
		"a long complaint":        {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, strings.Repeat("no", 1e5), 400) }, 1, 10, "nono"},
		"an endless answer":       {endless, 1, 10, "too large"},
		"a cut connection":        {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 2, 0, ""},
		"no answer in time":       {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 2, 0, ""},
	}
	for _, code := range []int{429, 502, 503, 504} {
		tests[fmt.Sprint(code)] = outcome{status(code, ""), 2, 0, ""}
	}
	for _, code := range []int{400, 401, 403, 404, 408, 413, 500, 501} {
		tests[fmt.Sprint(code)] = outcome{status(code, "1"), 1, 10, fmt.Sprint(code)}
	}
	for name, want := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var log strings.Builder
			otlp, requests := openReceiver(t, want.answer)
			queue := NewQueue("otlp", otlp, Delivery{Retries: 2, Backoff: time.Millisecond}, slog.New(slog.NewTextHandler(&log, nil)))
			// The second chunk gets through, whatever became of the first.
			queue.Add([]row.Chunk{tenRows(t), tenRows(t)})
			if err := queue.Close(t.Context()); err != nil || requests.Load() != want.requests+1 || queue.Dropped.Load() != want.dropped || queue.Written.Load() != 20-want.dropped {
				t.Errorf("%d requests, %d rows written and %d dropped, %v", requests.Load(), queue.Written.Load(), queue.Dropped.Load(), err)
			}
			if !strings.Contains(log.String(), want.logged) || want.logged == "" && log.Len() > 0 || log.Len() > 2*maxComplaint {
				t.Errorf("logged %.3000s", &log)
			}
		})
	}
}

// waitsAfter gives a Queue two chunks for a sink that always fails so, and returns the times between its tries on a fake clock.
func waitsAfter(t *testing.T, failure error, retries int) (waits []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		last := time.Now()
		queue := NewQueue("otlp", sinkFunc(func(context.Context, row.Chunk) error {
			waits, last = append(waits, time.Since(last)), time.Now()
			return failure
		}), Delivery{Retries: retries, Backoff: time.Second}, slog.New(slog.DiscardHandler))
		queue.Add(append(batchOf("a"), batchOf("b")...))
		time.Sleep(time.Hour)
		if err := queue.Close(t.Context()); err != nil || len(waits) != 2*(retries+1) {
			t.Fatalf("tried %d times, %v", len(waits), err)
		}
	})
	return waits[1:]
}

func TestOTLPHonoursRetryAfter(t *testing.T) {
	for name, test := range map[string]struct {
		answer      http.HandlerFunc
		least, most time.Duration
	}{
		"seconds":      {status(429, "30"), 30 * time.Second, 30 * time.Second},
		"a date":       {status(503, time.Now().Add(4*time.Minute).UTC().Format(http.TimeFormat)), 3 * time.Minute, 4 * time.Minute},
		"far too long": {status(503, "99999999999999"), maxPause, maxPause},
	} {
		otlp, _ := openReceiver(t, test.answer)
		// The wait in the middle is that between two chunks.
		if waits := waitsAfter(t, otlp.Write(t.Context(), tenRows(t)), 1); slices.Min(waits) < test.least || slices.Max(waits) > test.most {
			t.Errorf("%s: waited %v", name, waits)
		}
	}
}

func TestOTLPBacksOffWithJitter(t *testing.T) {
	closed := httptest.NewServer(nil)
	unreachable, err := NewOTLP(t.Context(), OTLPOptions{Endpoint: closed.URL, Timeout: time.Second})
	if closed.Close(); err != nil {
		t.Fatal(err)
	}
	failures := map[string]error{"no connection": unreachable.Write(t.Context(), tenRows(t))}
	for _, retryAfter := range []string{"", "0", "-5", "soon", "Mon, 02 Jan 2006 15:04:05 GMT"} {
		otlp, _ := openReceiver(t, status(503, retryAfter))
		failures["Retry-After: "+retryAfter] = otlp.Write(t.Context(), tenRows(t))
	}
	for name, failure := range failures {
		waits := waitsAfter(t, failure, 8)
		for index, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
			if least := seconds * time.Second; waits[index] < least || waits[index] > least*3/2 {
				t.Errorf("%s: waited %v", name, waits)
			}
		}
		if slices.Equal(waits[:8], waits[9:]) {
			t.Errorf("%s: both chunks waited %v", name, waits[:8])
		}
	}
}
