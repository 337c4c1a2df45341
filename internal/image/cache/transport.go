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
	notes, _ := request.Context().Value(notesKey{}).(*notes)
	if notes != nil && notes.timeout != nil {
		return nil, notes.timeout
	}
	response, err := w.send(request)
	if network, isNetwork := errors.AsType[net.Error](err); isNetwork && network.Timeout() {
		// As a time-out it would be repeated four times, before the next mirror or the cache gets its turn.
		if err = errors.New(err.Error()); notes != nil {
			notes.timeout = err
		}
	}
	if err != nil {
		return nil, err
	} else if notes != nil {
		notes.size = response.ContentLength
	}
	// The content says what it is. containerd would take text/plain for a format that it no longer reads.
	response.Header.Del("Content-Type")
	if response.StatusCode == http.StatusTooManyRequests {
		return awaitTurn(response)
	}
	return response, nil
}

// send asks again with GET where a redirect has led a HEAD to a URL that is signed for GET alone.
func (w watchful) send(request *http.Request) (*http.Response, error) {
	response, err := w.next.RoundTrip(request)
	if err != nil || request.Method != http.MethodHead || request.Response == nil || response.StatusCode != http.StatusForbidden {
		return response, err
	}
	response.Body.Close()
	request.Method = http.MethodGet
	return w.next.RoundTrip(request)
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

// notes is what the requests for one question learn, one after the other, and containerd's client does not pass on.
type notes struct {
	// size is the length of the last response.
	size int64
	// timeout spares the later requests the same wait.
	timeout error
}

type notesKey struct{}

func withNotes(ctx context.Context) (context.Context, *notes) {
	taken := new(notes)
	return context.WithValue(ctx, notesKey{}, taken), taken
}
