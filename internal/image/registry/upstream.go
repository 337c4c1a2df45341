package registry

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/distribution/reference"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/cache"
)

const (
	tokenPath = "/raftup/v1/token"
	// maxTokenRequest has room for the longest passwords, which are service accounts' key files.
	maxTokenRequest = 64 << 10
	maxCause        = 2000
)

// serveUpstream answers from the machine's cache.
func (r *Registry) serveUpstream(w http.ResponseWriter, request *http.Request, wanted pull) error {
	if reference.Domain(wanted.name) == image.BuiltInHost {
		return errUnknown
	}
	credentials, given := credentialsOf(request)
	if !given {
		// containerd reveals a pod's imagePullSecrets only when challenged. With
		// Basic, a pod that has none would see that complaint instead of the real error.
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="https://%s%s",service="raftup"`, request.Host, tokenPath))
		w.WriteHeader(http.StatusUnauthorized)
		return nil
	}
	kind := cache.Blob
	if wanted.manifest {
		kind = cache.Manifest
	}
	content, err := r.cache.Load().Open(request.Context(), cache.Request{Kind: kind, Name: wanted.name, Credentials: credentials})
	if err != nil {
		slog.Info("pull failed", "image", wanted.name.String(), "node", nodeOf(request), "error", err)
		return err
	}
	defer content.Close()
	if wanted.manifest {
		return serveManifest(w, request, content.Digest, content)
	}
	serveContent(w, request, content.Digest, blobType, content)
	return nil
}

// serveToken hands a node's credentials back as its token, so the keeper stores none.
func serveToken(w http.ResponseWriter, request *http.Request) error {
	request.Body = http.MaxBytesReader(w, request.Body, maxTokenRequest)
	if err := request.ParseForm(); err != nil {
		return err
	}
	form := request.PostForm
	encoded, err := json.Marshal(cache.Credentials{Username: form.Get("username"), Secret: form.Get("password") + form.Get("refresh_token")})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, struct {
		Token string `json:"access_token"`
	}{base64.RawURLEncoding.EncodeToString(encoded)})
}

func credentialsOf(request *http.Request) (credentials cache.Credentials, given bool) {
	token, _ := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	encoded, err := base64.RawURLEncoding.DecodeString(token)
	given = err == nil && json.Unmarshal(encoded, &credentials) == nil
	return credentials, given
}

// writeError puts the cause into the status line, which containerd passes on to the pod's events. A HEAD has no body for it.
func writeError(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	switch {
	case errors.Is(err, errUnknown), errors.Is(err, cache.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, cache.ErrDenied):
		status = http.StatusForbidden
	}
	// net/http knows only the standard words for a status.
	conn, _, hijackErr := http.NewResponseController(w).Hijack()
	if hijackErr != nil {
		http.Error(w, err.Error(), status)
		return
	}
	defer conn.Close()
	cause := printable.Brief(strings.Join(strings.Fields(err.Error()), " "), maxCause)
	_ = (&http.Response{StatusCode: status, Status: cause, ProtoMajor: 1, ProtoMinor: 1, Close: true}).Write(conn) // The node may have gone.
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(value)
}
