package cache

import (
	"errors"
	"net/http"
	"os"
	"testing"

	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image"
)

type silentHost struct{ requests int }

func (h *silentHost) RoundTrip(*http.Request) (*http.Response, error) {
	h.requests++
	return nil, os.ErrDeadlineExceeded
}

func TestSilentEndpointIsWaitedForOnce(t *testing.T) {
	for _, kind := range []Kind{Manifest, Blob} {
		host := new(silentHost)
		hosts := docker.ConfigureDefaultRegistries(docker.WithClient(&http.Client{Transport: watchful{host}}))
		s := &session{forget: func() {}, resolver: docker.NewResolver(docker.ResolverOptions{Hosts: hosts})}
		name, err := image.ParseName("silent.test/app@" + digest.FromString("").String())
		if err != nil {
			t.Fatal(err)
		}
		s.repository = name.Name()
		if _, _, err := s.describe(t.Context(), kind, name); !errors.Is(err, ErrUnavailable) || host.requests != 1 {
			t.Errorf("%s: %d requests, and then %v", kind, host.requests, err)
		}
	}
}
