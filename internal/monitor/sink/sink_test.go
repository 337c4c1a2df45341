package sink

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"raftup.dev/raftup/internal/monitor/row"
)

func chunkOf(t *testing.T, message string) row.Chunk {
	t.Helper()
	chunks, err := row.Encode(slices.Values([]row.Payload{{Cluster: "lab", Pod: &row.Pod{Name: "a", Message: message, ExitCode: new(int32(-1))}}}), 0)
	if err != nil {
		t.Fatal(err)
	}
	return chunks[0]
}

// sinkFunc is a Sink that is one function.
type sinkFunc func(context.Context, row.Chunk) error

func (f sinkFunc) Write(ctx context.Context, chunk row.Chunk) error { return f(ctx, chunk) }
func (sinkFunc) Close() error                                       { return nil }

func batchOf(text string) []row.Chunk { return []row.Chunk{{Lines: []byte(text), Rows: 1}} }

func TestSlowSinkLosesTheOldestRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		var got string
		queue := NewQueue("slow", sinkFunc(func(_ context.Context, chunk row.Chunk) error {
			time.Sleep(time.Hour)
			got += string(chunk.Lines)
			return nil
		}), Delivery{BufferBytes: 2}, slog.New(slog.NewTextHandler(&log, nil)))
		for _, text := range []string{"a", "b", "c", "d", "e"} {
			queue.Add(batchOf(text))
			synctest.Wait()
		}
		if err := queue.Close(t.Context()); err != nil || got != "ade" || queue.Written.Load() != 3 || queue.Dropped.Load() != 2 {
			t.Errorf("delivered %q, counted %d written and %d dropped, %v", got, queue.Written.Load(), queue.Dropped.Load(), err)
		}
		if !strings.Contains(log.String(), "sink=slow rows=1 total=2") {
			t.Errorf("logged %s", &log)
		}
	})
}

func TestRetries(t *testing.T) {
	for failures, wantWritten := range map[int]int64{2: 1, 3: 0} {
		synctest.Test(t, func(t *testing.T) {
			attempts := 0
			queue := NewQueue("flaky", sinkFunc(func(context.Context, row.Chunk) error {
				if attempts++; attempts <= failures {
					return errors.New("down")
				}
				return nil
			}), Delivery{Retries: 2, Backoff: time.Second}, slog.New(slog.DiscardHandler))
			queue.Add(batchOf("larger than the buffer"))
			if err := queue.Close(t.Context()); err != nil || attempts != 3 || queue.Written.Load() != wantWritten || queue.Dropped.Load() != 1-wantWritten {
				t.Errorf("%d failures: %d attempts, %d written, %d dropped, %v", failures, attempts, queue.Written.Load(), queue.Dropped.Load(), err)
			}
		})
	}
}

func TestStuckSinkDoesNotHoldUpTheExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := NewQueue("stuck", sinkFunc(func(ctx context.Context, _ row.Chunk) error {
			<-ctx.Done()
			return ctx.Err()
		}), Delivery{BufferBytes: 10}, slog.New(slog.DiscardHandler))
		queue.Add(append(batchOf("a"), batchOf("b")...))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := queue.Close(ctx)
		if synctest.Wait(); err != nil || queue.Dropped.Load() != 2 {
			t.Errorf("counted %d dropped, %v", queue.Dropped.Load(), err)
		}
	})
}

func write(t *testing.T, options FileOptions, messages ...string) {
	t.Helper()
	file, err := NewFile(options)
	if err != nil {
		t.Fatal(err)
	}
	for _, message := range messages {
		if err := file.Write(t.Context(), chunkOf(t, message)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCSVRotatesAndKeepsTextAsText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows.csv")
	write(t, FileOptions{Path: path, CSV: true, MaxBytes: 1, Keep: 2}, "lost", " =cmd|'/c calc'!A1", "a,\"b\"\nc\x1b", "@x")
	for suffix, want := range map[string]string{".2": "' =cmd|'/c calc'!A1", ".1": `a,"b"\nc\x1b`, "": "'@x"} {
		data, _ := os.ReadFile(path + suffix)
		records, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
		if err != nil || len(records) != 2 {
			t.Fatalf("%s: %v\n%s", suffix, err, data)
		}
		cell := func(column string) string { return records[1][slices.Index(records[0], column)] }
		if cell("pod.message") != want || cell("pod.exit_code") != "-1" || cell("node_condition.name") != "" || cell("cluster") != "lab" {
			t.Errorf("%s holds %q", suffix, records[1])
		}
	}
	if _, err := os.Stat(path + ".3"); err == nil {
		t.Error("too many files were kept")
	}
}

func TestExistingFiles(t *testing.T) {
	options := FileOptions{Path: filepath.Join(t.TempDir(), "rows"), MaxBytes: 1e6, Keep: 1}
	if err := os.WriteFile(options.Path, []byte(`{"ds":"cut`), 0o600); err != nil {
		t.Fatal(err)
	}
	write(t, options, "whole")
	if data, _ := os.ReadFile(options.Path); string(data) != "{\"ds\":\"cut\n"+string(chunkOf(t, "whole").Lines) {
		t.Errorf("after half a line, the file holds %s", data)
	}
	options.CSV = true
	if _, err := NewFile(options); err == nil {
		t.Error("CSV would be added to a JSON file")
	}
}

func TestConfigMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"kafka":                        "choose from",
		"file":                         "needs --sink-opt file_path",
		"stdout file_path=x":           "needs --sink file",
		"file file_path":               "KEY=VALUE",
		"file file_path=a file_path=b": "twice",
		"file path=x":                  "the options are",
		"file max_size=5m":             "not a size",
		"file max_files=0":             "1 to 1000",
		"otlp otel_timeout=-1":         "above zero",
		"prometheus listen=9464":       "ADDRESS:PORT",
	} {
		words := strings.Fields(line)
		if _, err := ParseConfig(words[:1], words[1:]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", line, err, want)
		}
	}
	config, err := ParseConfig([]string{"file", "otel"}, []string{"file_path=a=b.CSV", "max_size=2KB", "otel_timeout=1.5"})
	if err != nil || *config.File != (FileOptions{Path: "a=b.CSV", CSV: true, MaxBytes: 2000, Keep: 5}) || config.OTLP.Timeout != 1500*time.Millisecond {
		t.Errorf("got %+v and %+v, %v", config.File, config.OTLP, err)
	}
}
