package cache

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/containerd/v2/core/remotes/docker"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	// dockerCertsDir is where Docker's users keep each registry's CA.
	dockerCertsDir = "/etc/docker/certs.d"
	// connectTimeout lets a dead mirror and a dead registry both fail within the 30 s that containerd waits.
	connectTimeout = 10 * time.Second
	maxRedirects   = 10
)

// endpoint is a registry or one of its mirrors.
type endpoint struct {
	// url ends in /v2.
	url string
	// ca counts where there is no caFile.
	caFile, ca string
	skipVerify bool
	// mayBePlain allows HTTP if the server turns out to speak it.
	mayBePlain bool
}

// endpointsOf lists a registry's mirrors, and then itself.
func endpointsOf(host string, registries []spec.Registry) []endpoint {
	settings := settingsOf(registries, host, anyRegistry)
	var endpoints []endpoint
	for _, mirror := range settings.Mirrors {
		mirror = strings.TrimSuffix(mirror, "/")
		if !strings.Contains(mirror+"/", "/v2/") {
			mirror += "/v2"
		}
		from := endpoint{url: mirror}
		trust := settingsOf(registries, from.host(), settings.Host)
		from.caFile, from.ca, from.skipVerify = trust.CAFile, trust.CA, trust.SkipVerify
		endpoints = append(endpoints, from)
	}
	own := endpoint{caFile: settings.CAFile, ca: settings.CA, skipVerify: settings.SkipVerify}
	scheme := "https://"
	if host == "docker.io" {
		host = "registry-1.docker.io"
	} else if port, found := strings.CutPrefix(host, spec.HostName+":"); found {
		host = "localhost:" + port
	}
	if settings.PlainHTTP {
		scheme = "http://"
	} else if isLoopback(host) {
		// As in Docker and containerd: nobody can sit between two ends of the loopback.
		own.mayBePlain, own.skipVerify = true, own.skipVerify || own.caFile+own.ca == ""
	}
	own.url = scheme + host + "/v2"
	return append(endpoints, own)
}

// anyRegistry is the Host of settings for registries that have none of their own.
const anyRegistry = "*"

// settingsOf returns the entry of the first host that has one.
func settingsOf(registries []spec.Registry, hosts ...string) spec.Registry {
	for _, host := range hosts {
		if i := slices.IndexFunc(registries, func(r spec.Registry) bool { return r.Host == host }); i >= 0 {
			return registries[i]
		}
	}
	return spec.Registry{}
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return name == "localhost" || (err == nil && address.IsLoopback())
}

func (e endpoint) host() string {
	address, err := url.Parse(e.url)
	if err != nil {
		return e.url
	}
	return address.Host
}

// registryHost sends the credentials to the endpoint's own host alone.
func (e endpoint) registryHost(credentials Credentials) (docker.RegistryHost, error) {
	address, err := url.Parse(e.url)
	if err != nil {
		return docker.RegistryHost{}, err
	}
	transport, err := e.transport()
	if err != nil {
		return docker.RegistryHost{}, err
	}
	authorizer := docker.NewDockerAuthorizer(
		docker.WithAuthClient(&http.Client{Transport: watchful{transport}, CheckRedirect: checkRedirect}),
		docker.WithAuthCreds(func(host string) (string, string, error) {
			if host != address.Host {
				return "", "", nil
			}
			return credentials.Username, credentials.Secret, nil
		}))
	client := &http.Client{Transport: watchful{transport}, CheckRedirect: func(request *http.Request, via []*http.Request) error {
		if err := checkRedirect(request, via); err != nil {
			return err
		}
		// Some registries lead on to another, which hands out tokens of its own.
		return authorizer.Authorize(request.Context(), request)
	}}
	return docker.RegistryHost{
		Scheme: address.Scheme, Host: address.Host, Path: address.Path, Client: client, Authorizer: authorizer,
		Capabilities: docker.HostCapabilityPull | docker.HostCapabilityResolve, Header: http.Header{"User-Agent": {"raftup"}},
	}, nil
}

func (e endpoint) transport() (http.RoundTripper, error) {
	roots, err := e.roots()
	if err != nil {
		return nil, err
	}
	direct := docker.DefaultHTTPTransport(&tls.Config{RootCAs: roots, InsecureSkipVerify: e.skipVerify})
	direct.DialContext = (&net.Dialer{Timeout: connectTimeout, Control: refuseLinkLocal}).DialContext
	if e.mayBePlain {
		return docker.NewHTTPFallback(direct), nil
	}
	return direct, nil
}

// roots is nil where the machine's own CAs are all there is.
func (e endpoint) roots() (*x509.CertPool, error) {
	var files []string
	entries, _ := os.ReadDir(filepath.Join(dockerCertsDir, e.host()))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".crt" {
			files = append(files, filepath.Join(dockerCertsDir, e.host(), entry.Name()))
		}
	}
	if e.caFile != "" {
		files = append(files, e.caFile)
	}
	if len(files) == 0 && e.ca == "" {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if e.caFile == "" {
		roots.AppendCertsFromPEM([]byte(e.ca))
	}
	for _, file := range files {
		data, err := textfile.Read(file, textfile.MiB)
		if err != nil {
			return nil, fmt.Errorf("read the registry's CA: %w", err)
		}
		if !roots.AppendCertsFromPEM(data) {
			return nil, fmt.Errorf("%s holds no PEM certificate", file)
		}
	}
	return roots, nil
}

// refuseLinkLocal keeps an image name from reaching what is closed to pods, such as a cloud's metadata service.
func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err == nil && target.Addr().Unmap().IsLinkLocalUnicast() {
		return errors.New("link-local addresses are closed to the cluster")
	}
	return nil
}

// checkRedirect is stricter than net/http, which passes credentials on to other ports and subdomains.
func checkRedirect(request *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	if request.URL.Host != via[0].URL.Host {
		request.Header.Del("Authorization")
	}
	return nil
}
