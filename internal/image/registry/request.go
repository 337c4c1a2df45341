package registry

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image"
)

// pull is a request for /v2/REPOSITORY/{manifests,blobs}/OBJECT?ns=HOST.
type pull struct {
	// name has either a tag or a digest.
	name     reference.Named
	digest   digest.Digest
	manifest bool
}

func parsePull(address *url.URL) (pull, error) {
	rest, versioned := strings.CutPrefix(address.Path, "/v2/")
	rest, object := path.Split(rest)
	repository, kind := path.Split(strings.TrimSuffix(rest, "/"))
	host := address.Query().Get("ns")
	byDigest := strings.Contains(object, ":")
	known := kind == "manifests" || (kind == "blobs" && byDigest)
	if !versioned || !known || host == "" {
		return pull{}, fmt.Errorf("%q: %w", address.Path, errUnknown)
	}
	wanted := pull{manifest: kind == "manifests"}
	separator := ":"
	if byDigest {
		wanted.digest, separator = digest.Digest(object), "@"
	}
	var err error
	if wanted.name, err = image.ParseName(host + "/" + strings.TrimSuffix(repository, "/") + separator + object); err != nil {
		return pull{}, fmt.Errorf("%w: %w", errUnknown, err)
	}
	return wanted, nil
}
