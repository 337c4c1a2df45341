// Package registry is the endpoint from which a cluster's nodes pull every
// image. It speaks the pull half of the OCI distribution protocol.
package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/login"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

const blobType = "application/octet-stream"

var errUnknown = errors.New("not found")

// Config says where a Registry finds images.
type Config struct {
	// CacheDir is shared by all clusters of the machine.
	CacheDir string
	// ClusterDir is the folder of this cluster's images.
	ClusterDir string
	// ReleaseDir holds the programs of the built-in images.
	ReleaseDir string
	Registries []spec.Registry
	// Loaded is by default the store in ClusterDir.
	Loaded Loaded
	// Programs, if set, brings a node's ProgramsDir up to date before that is used.
	Programs func(ctx context.Context, node string) error
	// Login returns the user's credentials for a host. The default asks their Docker configuration.
	Login func(ctx context.Context, host string) (cache.Credentials, error)
}

// Registry is an http.Handler. Its server must verify client certificates.
type Registry struct {
	builtIns *builtIns
	config   Config
	cache    atomic.Pointer[cache.Cache]
}

// New returns the endpoint of one cluster.
func New(config Config) (*Registry, error) {
	// Made anew at each start, since the release may have changed.
	builtInDir := filepath.Join(config.ClusterDir, "built-in")
	if err := disk.RemoveTree(builtInDir); err != nil {
		return nil, err
	}
	if err := disk.MakeFolder(builtInDir, 0o700); err != nil {
		return nil, err
	}
	if config.Login == nil {
		config.Login = new(login.Keychain).Lookup
	}
	if config.Programs == nil {
		config.Programs = func(context.Context, string) error { return nil }
	}
	if config.Loaded == nil {
		config.Loaded = ownStore{store.Store(config.ClusterDir)}
	}
	r := &Registry{
		config:   config,
		builtIns: &builtIns{releaseDir: config.ReleaseDir, clusterDir: config.ClusterDir, blobs: blob.Dir(builtInDir), made: map[source]image.Pin{}},
	}
	r.SetRegistries(config.Registries)
	return r, nil
}

// SetRegistries holds for the pulls that begin from now on.
func (r *Registry) SetRegistries(registries []spec.Registry) {
	r.cache.Store(cache.New(cache.Config{Dir: r.config.CacheDir, Registries: registries, Login: r.config.Login}))
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var err error
	switch {
	case request.URL.Path == tokenPath:
		err = serveToken(w, request)
	case request.Method != http.MethodGet && request.Method != http.MethodHead:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case request.URL.Path == "/v2/":
	case request.URL.Path == image.PinsPath:
		err = r.servePins(w, request)
	default:
		err = r.servePull(w, request)
	}
	if err != nil {
		writeError(w, err)
	}
}

func (r *Registry) servePins(w http.ResponseWriter, request *http.Request) error {
	if err := r.config.Programs(request.Context(), nodeOf(request)); err != nil {
		return err
	}
	pause, err := r.builtIns.pin(image.Pause, nodeOf(request))
	if err != nil {
		return err
	}
	catalog, err := r.config.Loaded.Catalog(request.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, append([]image.Pin{pause}, catalog.Pins(nodeOf(request), request.Header.Get(image.ArchitectureHeader))...))
}

func (r *Registry) servePull(w http.ResponseWriter, request *http.Request) error {
	wanted, err := parsePull(request.URL)
	if err != nil {
		return err
	}
	if wanted.digest == "" {
		if wanted.digest, err = r.resolve(request.Context(), wanted.name.String(), nodeOf(request), request.Header.Get(image.ArchitectureHeader)); err != nil {
			return err
		}
	}
	file, err := r.builtIns.blobs.Open(wanted.digest)
	if err != nil && wanted.digest != "" {
		if file, err = r.config.Loaded.Open(request.Context(), wanted.digest); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err != nil {
		return r.serveUpstream(w, request, wanted)
	}
	defer file.Close()
	if wanted.manifest {
		return serveManifest(w, request, wanted.digest, file)
	}
	serveContent(w, request, wanted.digest, blobType, file)
	return nil
}

// resolve returns the digest of a loaded or built-in tag, or nothing.
func (r *Registry) resolve(ctx context.Context, name, node, architecture string) (digest.Digest, error) {
	catalog, err := r.config.Loaded.Catalog(ctx)
	// Without a quorum, pods must still be able to restart.
	if err != nil && !errors.Is(err, ErrBehind) {
		return "", err
	}
	for _, pin := range catalog.Pins(node, architecture) {
		if pin.Name == name {
			return pin.Digest, nil
		}
	}
	if strings.HasPrefix(name, image.BuiltInHost+"/") {
		_ = r.config.Programs(ctx, node) // A node whose agent is away still gets what it had.
	}
	pin, err := r.builtIns.pin(name, node)
	if errors.Is(err, errUnknown) {
		return "", nil
	}
	return pin.Digest, err
}

func serveManifest(w http.ResponseWriter, request *http.Request, id digest.Digest, content io.Reader) error {
	data, err := blob.ReadMetadata(content)
	if err != nil {
		return err
	}
	descriptor, err := image.Describe(data)
	if err != nil {
		return err
	}
	serveContent(w, request, id, descriptor.MediaType, bytes.NewReader(data))
	return nil
}

func serveContent(w http.ResponseWriter, request *http.Request, id digest.Digest, mediaType string, content io.ReadSeeker) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", id.String())
	http.ServeContent(w, request, "", time.Time{}, content)
}

// nodeOf names the node whose agent's certificate the request came with.
func nodeOf(request *http.Request) string {
	if request.TLS == nil || len(request.TLS.PeerCertificates) == 0 {
		return ""
	}
	return strings.TrimPrefix(request.TLS.PeerCertificates[0].Subject.CommonName, identity.AgentPrefix)
}
