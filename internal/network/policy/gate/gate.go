// Package gate holds each new pod back until its node's rules cover it. It is linked into a CNI plugin, so it stays small.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"time"
)

// Plugin is the CNI plugin that asks.
const Plugin = "raftup-policy"

const (
	// patience lets an agent that has crashed come back.
	patience   = 40 * time.Second
	maxMessage = 4096
)

// Arrival is a pod that has its address, and no container yet.
type Arrival struct {
	Namespace string     `json:"namespace"`
	UID       string     `json:"uid"`
	Address   netip.Addr `json:"address"`
}

// Pass returns once the agent at the socket has admitted the pod.
func Pass(socket string, pod Arrival) (err error) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var refusal string
		if refusal, err = ask(socket, pod, deadline); refusal != "" {
			return errors.New(refusal)
		} else if err == nil {
			return nil
		}
	}
	return fmt.Errorf("the node's agent, which enforces NetworkPolicies, does not answer: %w", err)
}

func ask(socket string, pod Arrival, deadline time.Time) (refusal string, err error) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(deadline), json.NewEncoder(conn).Encode(pod)); err != nil {
		return "", err
	}
	err = json.NewDecoder(conn).Decode(&refusal)
	return refusal, err
}

// Serve answers Pass until ctx ends. Only the socket's folder keeps others out.
func Serve(ctx context.Context, socket string, admit func(context.Context, Arrival) error) error {
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go answer(ctx, conn, admit)
	}
}

func answer(ctx context.Context, conn net.Conn, admit func(context.Context, Arrival) error) {
	defer conn.Close()
	var pod Arrival
	if errors.Join(conn.SetDeadline(time.Now().Add(patience)), json.NewDecoder(io.LimitReader(conn, maxMessage)).Decode(&pod)) != nil {
		return
	}
	var refusal string
	if err := admit(ctx, pod); err != nil {
		refusal = err.Error()
	}
	if ctx.Err() == nil { // Otherwise the next agent is asked.
		_ = json.NewEncoder(conn).Encode(refusal) // The plugin is gone.
	}
}
