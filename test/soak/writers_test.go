package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/test/harness"
)

const writeInterval = 300 * time.Millisecond

// writer writes the records 0, 1, 2 and so on. It repeats one until that is
// acknowledged, and never writes it again, so no later write can hide its loss.
type writer struct {
	name  string
	write func(ctx context.Context, number int) error
	// read returns the numbers that are stored, in order, up to count.
	read func(ctx context.Context, count int) ([]int, error)

	mutex        sync.Mutex
	acknowledged int
	lastError    error
}

func (w *writer) start(t *testing.T) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ; t.Context().Err() == nil; time.Sleep(writeInterval) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			next, _ := w.progress()
			err := w.write(ctx, next)
			cancel()
			w.mutex.Lock()
			if w.lastError = err; err == nil {
				w.acknowledged++
			}
			w.mutex.Unlock()
		}
	}()
}

func (w *writer) progress() (acknowledged int, lastError error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.acknowledged, w.lastError
}

// awaitWrites waits for two, since the first may have begun before the fault.
func (w *writer) awaitWrites(t *testing.T) {
	t.Helper()
	before, _ := w.progress()
	await(t, "writes to "+w.name, func() error {
		if now, err := w.progress(); now < before+2 {
			return errors.Join(errors.New("none is acknowledged"), err)
		}
		return nil
	})
}

func (w *writer) requireNothingLost(t *testing.T) {
	t.Helper()
	count, _ := w.progress()
	var stored []int
	await(t, "reading "+w.name, func() (err error) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		stored, err = w.read(ctx, count)
		return err
	})
	for number := range count {
		if number >= len(stored) || stored[number] != number {
			t.Fatalf("%s has lost write %d of %d", w.name, number, count)
		}
	}
}

func apiWriter(c *harness.Cluster) *writer {
	configMaps := c.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault)
	return &writer{
		name: "the API",
		write: func(ctx context.Context, number int) error {
			_, err := configMaps.Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("record-", number), Labels: map[string]string{"record": ""}},
				Data:       map[string]string{"number": strconv.Itoa(number)},
			}, metav1.CreateOptions{})
			if apierrors.IsAlreadyExists(err) {
				return nil
			}
			return err
		},
		read: func(ctx context.Context, _ int) (stored []int, err error) {
			list, err := configMaps.List(ctx, metav1.ListOptions{LabelSelector: "record"})
			if err != nil {
				return nil, err
			}
			for _, record := range list.Items {
				stored = append(stored, numberIn(record.Data["number"]))
			}
			slices.Sort(stored)
			return stored, nil
		},
	}
}

// volumeWriter reaches the store through a published port, so its acknowledgements are kept outside the cluster.
func volumeWriter(file string) *writer {
	return &writer{
		name: file,
		write: func(ctx context.Context, number int) error {
			_, err := askStore(ctx, fmt.Sprint("put", file, "?", number), "stored\n")
			return err
		},
		read: func(ctx context.Context, count int) (stored []int, err error) {
			records, err := askStore(ctx, fmt.Sprint("get", file, "?", count), "end\n")
			for record := range slices.Chunk(records, recordSize) {
				stored = append(stored, numberIn(string(record)))
			}
			return stored, err
		},
	}
}

func numberIn(record string) int {
	number, err := strconv.Atoi(strings.TrimRight(record, "\n\x00"))
	if err != nil {
		return -1
	}
	return number
}

// askStore returns what comes before the last word of a complete answer.
func askStore(ctx context.Context, query, lastWord string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/cgi-bin/%s", storePort, query), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	answer, complete := bytes.CutSuffix(answer, []byte(lastWord))
	if err == nil && !complete {
		err = fmt.Errorf("the store answers %s: %.200q", response.Status, answer)
	}
	return answer, err
}
