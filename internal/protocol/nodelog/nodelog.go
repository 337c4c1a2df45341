// Package nodelog reads the logs of an enrolled machine's programs, through the keeper and the machine's agent.
package nodelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/state/nodefs"
)

// MaxPiece is how much of a log's end can be read.
const MaxPiece = 2 << 20

// Read is answered by a machine's agent, and passed on to it by the keeper.
var Read = rpc.Method[Request, Piece]{Path: "/v1/logs/read"}

// Request asks for what follows Offset in a log, or for the end of that if it is too much.
type Request struct {
	Node    string `json:"node"`
	Program string `json:"program"`
	Offset  int64  `json:"offset"`
}

// Piece is whole lines of a log, and the offset that follows them.
type Piece struct {
	Text []byte `json:"text"`
	Next int64  `json:"next"`
}

// Programs lists those that a machine runs.
func Programs() []string {
	return []string{nodefs.Agent, nodefs.Containerd, nodefs.Kubelet, nodefs.Proxy}
}

// Serve answers Read. The log of a program that has not started is empty.
func Serve(root nodefs.Root, request Request) (Piece, error) {
	if !slices.Contains(Programs(), request.Program) {
		return Piece{}, fmt.Errorf("there is no log of %q, but of %s", request.Program, strings.Join(Programs(), ", "))
	}
	file, err := os.Open(root.Program(request.Program).LogFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Piece{}, nil
	} else if err != nil {
		return Piece{}, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return Piece{}, err
	}
	if request.Offset > size {
		request.Offset = 0 // It was rotated.
	}
	start := max(0, request.Offset, size-MaxPiece)
	text, err := io.ReadAll(io.NewSectionReader(file, start, MaxPiece))
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	next := start + int64(len(text))
	if start > request.Offset {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return Piece{text, next}, err
}

// Reader reads one log, each time from where it left off.
type Reader struct {
	Keeper rpc.Peer
	Request
}

// Next returns the lines that are new.
func (r *Reader) Next(ctx context.Context) ([]byte, error) {
	piece, err := Read.Call(ctx, r.Keeper, r.Request)
	if err != nil {
		return nil, fmt.Errorf("ask the agent of %s, which has its logs in %s: %w", r.Node, nodefs.LogDir, err)
	}
	r.Offset = piece.Next
	return piece.Text, nil
}

// Follow writes new lines until ctx ends.
func (r *Reader) Follow(ctx context.Context, out io.Writer) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		text, err := r.Next(ctx)
		if err == nil {
			_, err = out.Write(text)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
}
