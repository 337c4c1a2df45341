// Package target is the side of enrolment that runs on the machine, as root:
// it examines the machine, makes it a node, and undoes that.
package target

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/podstop"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/doctor"
)

// Method is a call over an SSH session: a line of JSON each way. The machine
// runs the cluster's release and the caller may be newer, so a call never changes.
type Method[Request, Reply any] struct{ name string }

// The calls.
var (
	// Checksum returns the SHA-256 of the executable that answers.
	Checksum = Method[rpc.Nothing, string]{"v1/checksum"}
	// Clock returns the machine's time.
	Clock = Method[rpc.Nothing, time.Time]{"v1/clock"}
	// Examine changes nothing. From then until Install, the tunnel's port answers probes.
	Examine = Method[Inquiry, Facts]{"v1/examine"}
	// MakeKeys returns the machine's keys, and makes those that are missing.
	MakeKeys = Method[rpc.Nothing, Keys]{"v1/make-keys"}
	// Helper returns one of the small programs inside the executable, packed with zstd.
	Helper = Method[string, []byte]{"v1/helper"}
	// Install makes the machine a node, and returns what had to change.
	Install = Method[Installation, []string]{"v1/install"}
	// Trouble says which of the node's programs keeps crashing or is down, if any.
	Trouble = Method[rpc.Nothing, Diagnosis]{"v1/trouble"}
	// EndPods begins to end the node's pods, and is called until they are done. The
	// node runs on if the session ends without Uninstall.
	EndPods = Method[PodOrder, PodsLeft]{"v1/end-pods"}
	// Uninstall undoes Install and MakeKeys, and returns the paths that it kept.
	Uninstall = Method[Removal, []string]{"v1/uninstall"}
)

// Inquiry describes the cluster that a machine is examined for.
type Inquiry struct {
	ClusterID string            `json:"clusterID"`
	Network   spec.Network      `json:"network"`
	Token     tunnel.Token      `json:"token"`
	HubToken  tunnel.Token      `json:"hubToken"`
	Firewall  spec.FirewallMode `json:"firewall,omitempty"`
	// HubEndpoints are where the hub may be, the likeliest first.
	HubEndpoints []netip.AddrPort `json:"hubEndpoints"`
}

// Facts is what Examine found.
type Facts struct {
	Hostname  string           `json:"hostname"`
	Addresses []netip.Prefix   `json:"addresses"`
	Findings  []doctor.Finding `json:"findings"`
	ToHub     tunnel.Path      `json:"toHub"`
	Systemd   bool             `json:"systemd"`
	// Installed is true if the machine was made a node of this cluster before.
	Installed bool `json:"installed"`
	// Keys is empty if it has none yet.
	Keys Keys `json:"keys"`
}

// Keys are the public halves of a machine's keys.
type Keys struct {
	Node   string `json:"node"`
	Tunnel string `json:"tunnel"`
}

// Installation is all that a machine needs to be a node. It holds no secret key.
type Installation struct {
	ClusterID   string         `json:"clusterID"`
	ClusterName string         `json:"clusterName"`
	Node        component.Node `json:"node"`
	Authority   []byte         `json:"authority"`
	DryRun      bool           `json:"dryRun"`
}

// Diagnosis is empty while every program runs.
type Diagnosis struct {
	Problem string `json:"problem,omitempty"`
	// Lasting is true if waiting will not help.
	Lasting bool `json:"lasting,omitempty"`
}

// PodOrder says how EndPods goes on.
type PodOrder struct {
	// TunnelKey is as in Removal.
	TunnelKey string `json:"tunnelKey,omitempty"`
	// Kill cuts the grace periods short.
	Kill bool `json:"kill,omitempty"`
}

// PodsLeft is how far EndPods has come.
type PodsLeft struct {
	Pods []podstop.Pod `json:"pods,omitempty"`
	Done bool          `json:"done"`
}

// Removal says what Uninstall removes.
type Removal struct {
	// TunnelKey, if given, must be the machine's, so that a name that now leads to another node harms nothing.
	TunnelKey      string `json:"tunnelKey,omitempty"`
	DeleteVolumes  bool   `json:"deleteVolumes"`
	KeepExecutable bool   `json:"keepExecutable"`
}

type message struct {
	Method string          `json:"method,omitempty"`
	Error  string          `json:"error,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
}

// maxMessage leaves room for a helper.
const maxMessage = 16 << 20

// Greeting is the first line that Serve writes.
const Greeting = "raftup is listening"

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
	if !s.lines.Scan() || s.lines.Text() != Greeting {
		return ErrBroken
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

type handlers map[string]func(context.Context, json.RawMessage) (json.RawMessage, error)

func (m Method[Request, Reply]) handle(all handlers, serve func(context.Context, Request) (Reply, error)) {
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
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	if err := doctor.RequireRoot(); err != nil {
		return err
	}
	s, all := &session{stopAnswering: func() {}}, handlers{}
	Checksum.handle(all, func(context.Context, rpc.Nothing) (string, error) { return ChecksumOf(self) })
	Clock.handle(all, func(context.Context, rpc.Nothing) (time.Time, error) { return time.Now(), nil })
	Examine.handle(all, s.examine)
	MakeKeys.handle(all, func(context.Context, rpc.Nothing) (Keys, error) { return makeKeys() })
	Helper.handle(all, func(_ context.Context, name string) ([]byte, error) { return release.PackedHelper(name) })
	Install.handle(all, s.install)
	Trouble.handle(all, func(ctx context.Context, _ rpc.Nothing) (Diagnosis, error) { return diagnose(ctx), nil })
	EndPods.handle(all, s.endPods)
	Uninstall.handle(all, Remove)
	defer s.resumePods()

	fmt.Fprintln(out, Greeting)
	for stream := NewStream(in, out); ; {
		call, err := stream.receive()
		if errors.Is(err, ErrBroken) {
			return nil
		} else if err != nil {
			return err
		}
		var answer message
		if serve, known := all[call.Method]; !known {
			answer.Error = fmt.Sprintf("the machine's raftup is too old for the call %q", call.Method)
		} else if answer.Body, err = serve(ctx, call.Body); err != nil {
			answer.Error = err.Error()
		}
		if err := stream.out.Encode(answer); err != nil {
			return err
		}
	}
}

// session is what lasts from one call to the next.
type session struct {
	stopAnswering func()
	ending        *podEnding
}
