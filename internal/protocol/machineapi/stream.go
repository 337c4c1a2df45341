package machineapi

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"raftup.dev/raftup/internal/state/release"
)

// Method is a call over an SSH session: a line of JSON each way.
type Method[Request, Reply any] struct{ name string }

type message struct {
	Method string          `json:"method,omitempty"`
	Error  string          `json:"error,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
}

// maxMessage leaves room for a helper.
const maxMessage = 16 << 20

// greeting is the first line that Serve writes. It keeps two releases from talking, so the calls can change freely.
func greeting() string { return "raftup " + release.Version().Raftup + " is listening" }

// Stream is the caller's or the server's end of a session.
type Stream struct {
	lines *bufio.Scanner
	out   *json.Encoder
}

// NewStream speaks the protocol over a pair of pipes.
func NewStream(in io.Reader, out io.Writer) *Stream {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxMessage)
	return &Stream{lines, json.NewEncoder(out)}
}

// ErrBroken reports a session that has ended, as opposed to a call that failed.
var ErrBroken = errors.New("the session with the machine has ended")

// AwaitGreeting returns when the other end serves.
func (s *Stream) AwaitGreeting() error {
	if !s.lines.Scan() {
		return ErrBroken
	} else if s.lines.Text() != greeting() {
		return fmt.Errorf("the executable is not raftup %s, which the cluster runs", release.Version().Raftup)
	}
	return nil
}

func (s *Stream) receive() (received message, err error) {
	if !s.lines.Scan() {
		return received, errors.Join(ErrBroken, s.lines.Err())
	}
	return received, json.Unmarshal(s.lines.Bytes(), &received)
}

// Call calls the method, one call at a time.
func (m Method[Request, Reply]) Call(stream *Stream, request Request) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	if stream.out.Encode(message{Method: m.name, Body: body}) != nil {
		return reply, ErrBroken
	}
	answer, err := stream.receive()
	if err != nil {
		return reply, err
	} else if answer.Error != "" {
		return reply, errors.New(answer.Error)
	}
	return reply, json.Unmarshal(answer.Body, &reply)
}

// Handlers holds what answers each method.
type Handlers map[string]func(context.Context, json.RawMessage) (json.RawMessage, error)

// Handle serves the method.
func (m Method[Request, Reply]) Handle(all Handlers, serve func(context.Context, Request) (Reply, error)) {
	all[m.name] = func(ctx context.Context, body json.RawMessage) (json.RawMessage, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		reply, err := serve(ctx, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
}

// Serve answers calls until its input ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer, all Handlers) error {
	fmt.Fprintln(out, greeting())
	for stream := NewStream(in, out); ; {
		call, err := stream.receive()
		if errors.Is(err, ErrBroken) {
			return nil
		} else if err != nil {
			return err
		}
		var answer message
		if serve, known := all[call.Method]; !known {
			answer.Error = fmt.Sprintf("the machine's raftup does not know the call %q", call.Method)
		} else if answer.Body, err = serve(ctx, call.Body); err != nil {
			answer.Error = err.Error()
		}
		if err := stream.out.Encode(answer); err != nil {
			return err
		}
	}
}
