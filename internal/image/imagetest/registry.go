package imagetest

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
)

// The account that may pull a Registry's repositories under private/.
const (
	Username = "puller"
	Password = "p:ss wörd"
)

// Registry is a mock that hands out tokens as the large registries do.
type Registry struct {
	*httptest.Server
	// Intercept, if set, may answer a permitted request in the Registry's place.
	Intercept func(http.ResponseWriter, *http.Request) (answered bool)

	mutex sync.Mutex
	// content is by repository, then by tag or digest.
	content   map[string]map[string][]byte
	downloads map[digest.Digest]int
}

// NewRegistry returns a Registry on the loopback. Call Start or StartTLS.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{content: map[string]map[string][]byte{}, downloads: map[digest.Digest]int{}}
	r.Server = httptest.NewUnstartedServer(r)
	t.Cleanup(r.Close)
	return r
}

// Host is the Registry as image names spell it.
func (r *Registry) Host() string { return r.Listener.Addr().String() }

// Push adds an image.
func (r *Registry) Push(repository, tag string, image Image) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	objects := map[string][]byte{}
	maps.Copy(objects, r.content[repository])
	for id, data := range image.Blobs {
		objects[id.String()] = data
	}
	objects[tag] = image.Blobs[image.Descriptor.Digest]
	r.content[repository] = objects
}

// Downloads counts the requests for a blob's content.
func (r *Registry) Downloads(id digest.Digest) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.downloads[id]
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/token" {
		token := "guest"
		if request.PostFormValue("username") == Username && request.PostFormValue("password") == Password {
			token = "member"
		}
		fmt.Fprintf(w, `{"access_token":%q}`, token)
		return
	}
	_, rest, _ := strings.Cut(request.URL.Path, "/v2/")
	repository := path.Dir(path.Dir(rest))
	token := request.Header.Get("Authorization")
	if token == "" || (strings.HasPrefix(repository, "private/") && token != "Bearer member") {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="mock"`, r.URL))
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	r.mutex.Lock()
	data, found := r.content[repository][path.Base(rest)]
	id := digest.FromBytes(data)
	if request.Method == http.MethodGet {
		r.downloads[id]++
	}
	r.mutex.Unlock()
	switch {
	case r.Intercept != nil && r.Intercept(w, request):
	case !found:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("Docker-Content-Digest", id.String())
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(data))
	}
}
