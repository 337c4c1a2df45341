package cache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/containerd/v2/core/images"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// longestPause and maxRepeats keep a request within the 30 s that a node waits.
const (
	longestPause = 5 * time.Second
	maxRepeats   = 3
	firstPause   = 250 * time.Millisecond
)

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
	response, err := w.persist(request)
	if network, isNetwork := errors.AsType[net.Error](err); isNetwork && network.Timeout() {
		// As a time-out it would be repeated four times, before the next mirror or the cache gets its turn.
		if err = errors.New(err.Error()); notes != nil {
			notes.timeout = err
		}
	}
	if err != nil {
		return nil, err
	} else if notes != nil {
		notes.take(response)
	}
	// The content says what it is. containerd would take text/plain for a format that it no longer reads.
	response.Header.Del("Content-Type")
	return response, nil
}

// persist repeats a request after an error that may pass. containerd's client would repeat only some of them, and with no pause.
func (w watchful) persist(request *http.Request) (*http.Response, error) {
	for repeat := 0; ; repeat++ {
		pause := firstPause << repeat
		response, err := w.send(request)
		switch {
		case errors.Is(err, syscall.ECONNRESET):
		case err != nil || !mayPass(response.StatusCode):
			return response, err
		default:
			err, pause = readRefusal(response), max(pause, retryAfter(response.Header))
		}
		if repeat == maxRepeats || pause > longestPause {
			return nil, err
		}
		select {
		case <-request.Context().Done():
			return nil, err
		case <-time.After(pause):
		}
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// readRefusal leaves the response with a copy of its body.
func readRefusal(response *http.Response) *statusError {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status says enough without it.
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	return refusalOf(response.StatusCode, body)
}

func mayPass(status int) bool {
	return slices.Contains([]int{
		http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}, status)
}

// retryAfter reads both forms of the header, and is 0 without it.
func retryAfter(header http.Header) time.Duration {
	if moment, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(moment)
	}
	seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 31)
	return time.Duration(seconds) * time.Second
}

// send asks again with GET when a HEAD is refused. Registries and their storage refuse HEAD
// for what they would give, and only the answer to a GET holds their reason.
func (w watchful) send(request *http.Request) (*http.Response, error) {
	response, err := w.next.RoundTrip(request)
	if err != nil || request.Method != http.MethodHead || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	challenged := response.StatusCode == http.StatusUnauthorized && request.Header.Get("Authorization") == "" && response.Header.Get("WWW-Authenticate") != ""
	if challenged {
		return response, nil
	}
	request.Method = http.MethodGet
	// Whoever names a time wants no request before it, so the GET is left to persist.
	if wait := retryAfter(response.Header); mayPass(response.StatusCode) && wait > 0 && wait <= longestPause {
		return response, nil
	}
	response.Body.Close()
	return w.next.RoundTrip(request)
}

// notes is what the requests for one question learn, one after the other, and containerd's client does not pass on.
type notes struct {
	// size is the length of the last response.
	size int64
	// timeout spares the later requests the same wait.
	timeout error
	// refusal is the last one that gave a reason.
	refusal *statusError
}

func (n *notes) take(response *http.Response) {
	if n.size = response.ContentLength; response.StatusCode >= http.StatusBadRequest {
		if refusal := readRefusal(response); refusal.words != "" {
			n.refusal = refusal
		}
	}
}

// explain puts back the registry's words, which containerd's client drops for some statuses.
func (n *notes) explain(err error) error {
	if refusal, found := errors.AsType[*statusError](err); found && refusal.words == "" && n.refusal != nil && n.refusal.code == refusal.code {
		return n.refusal
	}
	return err
}

type notesKey struct{}

func withNotes(ctx context.Context) (context.Context, *notes) {
	taken := new(notes)
	return context.WithValue(ctx, notesKey{}, taken), taken
}
