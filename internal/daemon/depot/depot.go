// Package depot serves a cluster's nodes their images and programs. The keeper runs one, and so does each control plane that is a machine.
package depot

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/spec"
)

// The paths at which depots ask each other. An answer never comes from a third.
const (
	catalogPath = "/raftup/v1/loaded"
	blobsPath   = catalogPath + "/"
	// firsthandHeader marks such a request for a program.
	firsthandHeader = "Raftup-Firsthand"
)

// Depot is what one of them serves.
type Depot struct {
	Authority *pki.Authority
	// Address is its own in the cluster's network.
	Address netip.Addr
	// Record says who is revoked, and who is a control plane.
	Record func() record.Record
	Images *registry.Registry
	// Catalog fails unless it is known to be the present one.
	Catalog func(context.Context) (store.Catalog, error)
	Blobs   blob.Dir
	// ReleasesDir and Builds hold the programs. Peers are asked for those that are not there.
	ReleasesDir string
	Builds      kubebuild.Store
	Peers       Peers
}

// Serve answers the agents of nodes that are not revoked, until ctx ends.
func (d Depot) Serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	// Nodes also come through the balancer on their loopback. The key never leaves memory, and so needs no renewal.
	subject, own := pki.Subject{User: "raftup registry", Names: []string{d.Address.String(), "127.0.0.1"}}, d.Authority.Certificate
	pair, err := d.Authority.Issue(subject, own.NotBefore, own.NotAfter.Sub(own.NotBefore))
	if err != nil {
		return err
	}
	certificate, err := pair.TLS()
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", d.Images)
	d.handlePrograms(mux)
	mux.HandleFunc("GET "+catalogPath, d.forControlPlanes(d.serveCatalog))
	mux.HandleFunc("GET "+blobsPath+"{digest}", d.forControlPlanes(d.serveBlob))
	return rpc.ServeTLS(ctx, listener, &tls.Config{
		Certificates: []tls.Certificate{certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    d.Authority.Pool(),
		VerifyConnection: func(state tls.ConnectionState) error {
			if !strings.HasPrefix(state.PeerCertificates[0].Subject.CommonName, identity.AgentPrefix) {
				return errors.New("only nodes may pull images")
			}
			return nil
		},
	}, d.refuseRevoked(mux))
}

// refuseRevoked looks at each request, since a connection can be older than a revocation.
func (d Depot) refuseRevoked(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.Record().Revoked.Refuses(r.TLS.PeerCertificates[0]) {
			w.Header().Set("Connection", "close")
			http.Error(w, revocation.Reason, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// forControlPlanes keeps a worker from the images that were loaded for other nodes.
func (d Depot) forControlPlanes(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		caller := strings.TrimPrefix(r.TLS.PeerCertificates[0].Subject.CommonName, identity.AgentPrefix)
		if machine := d.Record().Cluster().Machine(caller); machine == nil || machine.Role != spec.ControlPlane {
			http.Error(w, "only control planes may copy the loaded images", http.StatusForbidden)
			return
		}
		next(w, r)
	}
}

func (d Depot) serveCatalog(w http.ResponseWriter, r *http.Request) {
	catalog, err := d.Catalog(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_ = json.NewEncoder(w).Encode(catalog) // The caller is gone.
}

func (d Depot) serveBlob(w http.ResponseWriter, r *http.Request) {
	if id := digest.Digest(r.PathValue("digest")); d.Blobs.Has(id) {
		http.ServeFile(w, r, d.Blobs.Path(id))
	} else {
		http.NotFound(w, r)
	}
}
