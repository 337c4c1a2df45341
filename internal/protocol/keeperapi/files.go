package keeperapi

import (
	"context"
	"io"
	"net/http"
	"strings"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/rpc"
)

// A control plane takes and gives large files at these paths.
const (
	// BackupPath gives a new backup. One that is put there becomes etcd's data in the epoch that the query names.
	BackupPath = "/backup"
	// ReleasePath, with an ID, takes an executable. BuildPath, with ID/ARCHITECTURE/NAME, takes a program of Kubernetes.
	ReleasePath = "/releases/"
	BuildPath   = "/builds/"
)

// Transfer sends a body or takes one, and returns what the server refuses as an *rpc.Error.
func Transfer(ctx context.Context, peer rpc.Peer, method, path string, body io.Reader, answer io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, method, peer.URL+path, advancing{ctx, body})
	if err != nil {
		return err
	} else if body == nil {
		request.Body = http.NoBody
	}
	response, err := peer.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16)) // As much as has come.
		return &rpc.Error{Status: response.StatusCode, Message: strings.TrimSpace(string(refusal))}
	}
	_, err = io.Copy(answer, advancing{ctx, response.Body})
	return err
}

// advancing counts each piece as progress.
type advancing struct {
	ctx context.Context
	io.Reader
}

func (a advancing) Read(into []byte) (int, error) {
	patience.Advanced(a.ctx)
	return a.Reader.Read(into)
}

// ServeTransfer makes a handler of a function that may refuse.
func ServeTransfer(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}
