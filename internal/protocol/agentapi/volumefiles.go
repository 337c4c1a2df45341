package agentapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"raftup.dev/raftup/internal/base/rpc"
)

// VolumeFilesPattern is where a volume is read and written as a tar stream. The keeper passes both on to the node.
const VolumeFilesPattern = "/v1/nodes/{node}/volumes/{id}/files"

// An export's outcome is known only after its last byte, and so comes in a trailer.
const (
	outcomeTrailer = "Raftup-Outcome"
	outcomeWhole   = "whole"
	outcomeChanged = "changed"
)

// HandleVolumeFiles serves VolumeFiles.
func HandleVolumeFiles(mux *http.ServeMux, export func(context.Context, string, io.Writer) (changed bool, err error), fill func(context.Context, string, io.Reader) error) {
	mux.HandleFunc("GET "+VolumeFilesPattern, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", outcomeTrailer)
		outcome := outcomeWhole
		if changed, err := export(r.Context(), r.PathValue("id"), w); err != nil {
			outcome = url.QueryEscape(err.Error())
		} else if changed {
			outcome = outcomeChanged
		}
		w.Header().Set(outcomeTrailer, outcome)
	})
	mux.HandleFunc("PUT "+VolumeFilesPattern, func(w http.ResponseWriter, r *http.Request) {
		if err := fill(r.Context(), r.PathValue("id"), r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})
}

// VolumeFiles are those of one volume.
type VolumeFiles struct {
	Peer     rpc.Peer
	Node, ID string
}

// Export writes the files as a tar archive, and reports whether they changed meanwhile.
func (f VolumeFiles) Export(ctx context.Context, archive io.Writer) (changed bool, err error) {
	response, err := f.call(ctx, http.MethodGet, nil)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if _, err := io.Copy(archive, response.Body); err != nil {
		return false, err
	}
	outcome, err := url.QueryUnescape(response.Trailer.Get(outcomeTrailer))
	if err == nil && outcome != outcomeWhole && outcome != outcomeChanged {
		err = errors.New(outcome)
	}
	return outcome == outcomeChanged, err
}

// Import unpacks a tar archive into the volume.
func (f VolumeFiles) Import(ctx context.Context, archive io.Reader) error {
	response, err := f.call(ctx, http.MethodPut, archive)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (f VolumeFiles) call(ctx context.Context, method string, body io.Reader) (*http.Response, error) {
	path := strings.NewReplacer("{node}", url.PathEscape(f.Node), "{id}", url.PathEscape(f.ID)).Replace(VolumeFilesPattern)
	request, err := http.NewRequestWithContext(ctx, method, f.Peer.URL+path, body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		// A refusal then comes before the archive is sent.
		request.Header.Set("Expect", "100-continue")
	}
	response, err := f.Peer.Client.Do(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("node %s runs a raftup that cannot do this: upgrade it", f.Node)
	}
	refusal, _ := io.ReadAll(io.LimitReader(response.Body, rpc.MaxMessageSize)) // As much as has come.
	return nil, &rpc.Error{Status: response.StatusCode, Message: strings.TrimSpace(string(refusal))}
}
