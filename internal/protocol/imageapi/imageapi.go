// Package imageapi holds the calls by which commands change the loaded images of a cluster that has no keeper.
package imageapi

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/store"
)

// Any control plane answers these, on its management port.
var (
	// List returns the catalog as the quorum has it.
	List = rpc.Method[rpc.Nothing, store.Catalog]{Path: "/images/list"}
	// Missing returns those of the blobs that Add has to send.
	Missing = rpc.Method[[]digest.Digest, []digest.Digest]{Path: "/images/missing"}
	// Settle ends a load. Until then, the control planes keep the images that it has replaced.
	Settle = rpc.Method[Verdict, rpc.Nothing]{Path: "/images/settle"}
	// Remove unloads all the named images or none.
	Remove = rpc.Method[[]string, rpc.Nothing]{Path: "/images/remove"}
)

// Verdict is the request of Settle.
type Verdict struct {
	Taken store.Catalog `json:"taken,omitempty"`
	// Withdrawn images give way to those that they had replaced.
	Withdrawn store.Catalog `json:"withdrawn,omitempty"`
}

// addPath takes a tar stream: the images as JSON, and then blobs.
const addPath = "/images/add"

// Add puts staged images into the catalog. It sends only the given blobs, and tells progress of each piece.
func Add(ctx context.Context, peer rpc.Peer, images store.Catalog, staging blob.Dir, blobs []digest.Digest, progress io.Writer) error {
	body, stream := io.Pipe()
	defer body.Close()
	go func() { stream.CloseWithError(writeLoad(io.MultiWriter(stream, progress), images, staging, blobs)) }()
	return rpc.Send(ctx, peer, addPath, body)
}

func writeLoad(to io.Writer, images store.Catalog, staging blob.Dir, blobs []digest.Digest) error {
	archive := tar.NewWriter(to)
	write := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: size}); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	}
	encoded, err := json.Marshal(images)
	if err != nil {
		return err
	} else if err := write("images.json", int64(len(encoded)), bytes.NewReader(encoded)); err != nil {
		return err
	}
	for _, id := range blobs {
		file, err := staging.Open(id)
		if err != nil {
			return err
		}
		info, err := file.Stat()
		if err == nil {
			err = write(id.Encoded(), info.Size(), file)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return archive.Close()
}

// HandleAdd serves Add. The blobs end with an error if the stream is cut short.
func HandleAdd(mux *http.ServeMux, add func(ctx context.Context, images store.Catalog, blobs iter.Seq2[io.Reader, error]) error) {
	mux.HandleFunc("POST "+addPath, func(w http.ResponseWriter, r *http.Request) {
		archive := tar.NewReader(r.Body)
		var images store.Catalog
		_, err := archive.Next()
		if err == nil {
			err = json.NewDecoder(io.LimitReader(archive, rpc.MaxMessageSize)).Decode(&images)
		}
		if err == nil {
			err = add(r.Context(), images, func(yield func(io.Reader, error) bool) {
				for {
					if _, err := archive.Next(); errors.Is(err, io.EOF) || !yield(archive, err) {
						return
					}
				}
			})
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}
