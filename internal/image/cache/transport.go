package cache

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/containerd/containerd/v2/core/images"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// longestPause keeps the four repeats of containerd's client within the 30 s that a node waits.
const longestPause = 5 * time.Second

// watchful fits containerd's client to a caller that is itself being waited for.
type watchful struct{ next http.RoundTripper }

func (w watchful) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	// Content must arrive as stored, or its size would not be known.
	request.Header.Set("Accept-Encoding", "identity")
	if path.Base(path.Dir(request.URL.Path)) == string(Manifest) {
		// A manifest's type is not known beforehand, and registries do not all honour */*.
		request.Header.Set("Accept", strings.Join([]string{
			ocispec.MediaTypeImageIndex, ocispec.MediaTypeImageManifest,
			images.MediaTypeDockerSchema2ManifestList, images.MediaTypeDockerSchema2Manifest, "*/*",
		}, ", "))
	}
	response, err := w.next.RoundTrip(request)
	if timeout, isNetwork := errors.AsType[net.Error](err); isNetwork && timeout.Timeout() {
		// As a time-out it would be repeated four times, before the next mirror or the cache gets its turn.
		return nil, errors.New(err.Error())
	} else if err != nil {
		return nil, err
	}
	if size, asked := request.Context().Value(sizeKey{}).(*atomic.Int64); asked {
		size.Store(response.ContentLength)
	}
	if response.StatusCode == http.StatusTooManyRequests {
		return awaitTurn(response)
	}
	return response, nil
}

// awaitTurn spaces out the repeats of a request, or ends them if the registry names no time or a distant one.
func awaitTurn(response *http.Response) (*http.Response, error) {
	seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	if pause := time.Duration(seconds) * time.Second; err == nil && pause <= longestPause {
		select {
		case <-response.Request.Context().Done():
		case <-time.After(pause):
		}
		return response, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status says enough without it.
	return nil, refusalOf(response.StatusCode, body)
}

type sizeKey struct{}

// withSizeNote has the length of each response noted, which containerd's client does not pass on.
func withSizeNote(ctx context.Context) (context.Context, *atomic.Int64) {
	size := new(atomic.Int64)
	return context.WithValue(ctx, sizeKey{}, size), size
}
