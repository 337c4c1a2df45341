// Package sink delivers rows to standard output, files and OTLP receivers.
package sink

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"raftup.dev/raftup/internal/monitor/row"
)

const (
	maxBackoff = time.Minute
	// maxPause bounds how long a sink can ask to be left alone.
	maxPause = 5 * time.Minute
)

// Sink is a destination for rows. A failed Write is repeated with the same chunk, unless it is a rejection.
type Sink interface {
	Write(context.Context, row.Chunk) error
	io.Closer
}

// Delivery says how hard a Queue tries.
type Delivery struct {
	// Retries is how often a failed chunk is sent again.
	Retries int
	// Backoff is the wait before the first retry. It doubles, up to a minute, and chance adds up to half to each.
	Backoff time.Duration
	// BufferBytes bounds the rows that wait. The newest batch is always kept whole.
	BufferBytes int
}

// Queue feeds one sink from a goroutine of its own, so that it holds up nobody.
type Queue struct {
	Name string
	// Written and Dropped count rows.
	Written, Dropped atomic.Int64

	sink     Sink
	delivery Delivery
	log      *slog.Logger
	wake     chan struct{}
	done     chan struct{}
	cancel   context.CancelFunc
	// pausedUntil and lastWarning belong to the goroutine that sends.
	pausedUntil time.Time
	lastWarning string

	mutex   sync.Mutex
	waiting []row.Chunk
	bytes   int
	// sending is how many rows the sink is busy with.
	sending int
	closing bool
}

// NewQueue starts delivering to a sink, which Close closes.
func NewQueue(name string, sink Sink, delivery Delivery, log *slog.Logger) *Queue {
	ctx, cancel := context.WithCancel(context.Background())
	q := &Queue{
		Name: name, sink: sink, delivery: delivery, log: log.With("sink", name),
		wake: make(chan struct{}, 1), done: make(chan struct{}), cancel: cancel,
	}
	go q.run(ctx)
	return q
}

// Add queues a batch without waiting, and drops the oldest rows to make room.
func (q *Queue) Add(batch []row.Chunk) {
	q.mutex.Lock()
	for _, chunk := range batch {
		q.bytes += len(chunk.Lines)
	}
	dropped := 0
	for q.bytes > q.delivery.BufferBytes && len(q.waiting) > 0 {
		dropped += q.pop().Rows
	}
	q.waiting = append(q.waiting, batch...)
	q.mutex.Unlock()
	q.drop(dropped, errors.New("the sink is too slow, and its buffer is full"))
	q.signal()
}

// Close delivers what waits. When the context ends first, the rest is dropped.
func (q *Queue) Close(ctx context.Context) error {
	defer q.cancel()
	q.mutex.Lock()
	q.closing = true
	q.mutex.Unlock()
	q.signal()
	select {
	case <-q.done:
		return q.sink.Close()
	case <-ctx.Done():
		// A write to a full pipe cannot be interrupted, so it is left behind.
		q.drop(q.abandon(), errors.New("the monitor is stopping"))
		return nil
	}
}

func (q *Queue) run(ctx context.Context) {
	defer close(q.done)
	for {
		chunk, found, closing := q.next()
		switch {
		case found:
			q.settle(q.send(ctx, chunk))
		case closing:
			return
		default:
			<-q.wake
		}
	}
}

func (q *Queue) next() (chunk row.Chunk, found, closing bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if found = len(q.waiting) > 0; found {
		chunk = q.pop()
		q.sending = chunk.Rows
	}
	return chunk, found, q.closing
}

func (q *Queue) send(ctx context.Context, chunk row.Chunk) error {
	var delay time.Duration
	for attempt, backoff := 0, q.delivery.Backoff; ; attempt++ {
		// A pause that the last chunk's last try was given holds for this one too.
		if delay = max(delay, time.Until(q.pausedUntil)); delay > 0 {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(delay):
			}
		}
		err := q.sink.Write(ctx, chunk)
		if asked, isBusy := errors.AsType[busy](err); isBusy {
			q.pausedUntil = time.Now().Add(min(asked.pause, maxPause))
		}
		if _, final := errors.AsType[rejection](err); err == nil || final || attempt == q.delivery.Retries {
			return err
		}
		delay, backoff = wait.Jitter(backoff, 0.5), min(2*backoff, maxBackoff)
	}
}

// settle counts the chunk that was being sent.
func (q *Queue) settle(err error) {
	q.mutex.Lock()
	rows, closing := q.sending, q.closing
	q.sending = 0
	q.mutex.Unlock()
	rejected, answered := errors.AsType[rejection](err)
	switch {
	case err == nil:
		q.Written.Add(int64(rows))
	case answered:
		// Close may have counted the chunk already.
		lost := min(rejected.rows, rows)
		q.Written.Add(int64(rows - lost))
		q.drop(lost, err)
		if rejected.rows == 0 && err.Error() != q.lastWarning {
			q.lastWarning = err.Error()
			q.log.Warn("the sink took the rows, with a warning", "warning", err)
		}
	case closing:
		// Retrying each remaining chunk on a dead sink would only delay the exit.
		q.drop(rows+q.abandon(), err)
	default:
		q.drop(rows, err)
	}
}

// abandon forgets all undelivered rows and returns their number.
func (q *Queue) abandon() int {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	rows := q.sending
	for q.sending = 0; len(q.waiting) > 0; {
		rows += q.pop().Rows
	}
	return rows
}

func (q *Queue) pop() row.Chunk {
	chunk := q.waiting[0]
	q.waiting[0] = row.Chunk{}
	q.waiting = q.waiting[1:]
	q.bytes -= len(chunk.Lines)
	return chunk
}

func (q *Queue) drop(rows int, cause error) {
	if rows > 0 {
		q.log.Warn("dropped rows", "rows", rows, "total", q.Dropped.Add(int64(rows)), "cause", cause)
	}
}

func (q *Queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Stream writes JSON lines to a writer that it does not own.
type Stream struct{ To io.Writer }

// Write implements Sink.
func (s Stream) Write(_ context.Context, chunk row.Chunk) error {
	_, err := s.To.Write(chunk.Lines)
	return err
}

// Close implements Sink.
func (Stream) Close() error { return nil }
