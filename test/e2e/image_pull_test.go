package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

// realRegistry is docker-registry behind a front that counts the downloads of blobs.
type realRegistry struct {
	*httptest.Server
	// direct is the address for pushes.
	direct    string
	mutex     sync.Mutex
	downloads map[string]int
}

// newRealRegistry lets only the account puller:secret in, if it is private. Call Start or StartTLS.
func newRealRegistry(t *testing.T, private bool) *realRegistry {
	r := &realRegistry{direct: "127.0.0.1:" + harness.FreePort(t), downloads: map[string]int{}}
	config := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", t.TempDir(), r.direct)
	if private {
		hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
		harness.Must(t, err)
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", imageFile(t, "htpasswd", fmt.Appendf(nil, "puller:%s\n", hash)))
	}
	cmd := exec.Command("docker-registry", "serve", imageFile(t, "registry.yaml", []byte(config)))
	harness.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	harness.Eventually(t, "docker-registry", func() error {
		conn, err := net.Dial("tcp", r.direct)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.direct})
	forward.ModifyResponse = func(response *http.Response) error {
		_, blob, found := strings.Cut(response.Request.URL.Path, "/blobs/")
		if found && response.Request.Method == http.MethodGet && response.StatusCode != http.StatusUnauthorized {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.downloads[blob]++
		}
		return nil
	}
	r.Server = httptest.NewUnstartedServer(forward)
	t.Cleanup(r.Close)
	return r
}

// push adds an image whose mark is its name, and returns that name at the registry's loopback address.
func (r *realRegistry) push(t *testing.T, name string) string {
	skopeoCopy(t, name, "docker://"+r.direct+"/"+name, "--dest-tls-verify=false", "--dest-creds=puller:secret")
	return strings.Replace(r.Listener.Addr().String(), "127.0.0.1", "localhost", 1) + "/" + name
}

// tunnelTo is an HTTPS proxy that leads every name to one address.
func tunnelTo(t *testing.T, address string) *httptest.Server {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	}))
	t.Cleanup(proxy.Close)
	return proxy
}

// certificateFor returns a new CA's file, and the settings of a server that it vouches for.
func certificateFor(t *testing.T, host string) (caFile string, config *tls.Config) {
	keys := identity.AuthorityDir(t.TempDir())
	harness.Must(t, keys.Ensure(time.Now()))
	authority, err := keys.Cluster()
	harness.Must(t, err)
	pair, err := authority.Issue(pki.Subject{User: host, Names: []string{host}}, time.Now(), time.Hour)
	harness.Must(t, err)
	certificate, err := pair.TLS()
	harness.Must(t, err)
	return keys.ClusterCertificate(), &tls.Config{Certificates: []tls.Certificate{certificate}}
}

// sudoUserWithLogin returns the environment of sudo for a user whose
// credential helper knows the test account, but only when run as that user.
func sudoUserWithLogin(t *testing.T) []string {
	const id = 65534
	dir, err := os.MkdirTemp(harness.Scratch(), "user-")
	harness.Must(t, errors.Join(err, os.Chown(dir, id, id), os.Mkdir(filepath.Join(dir, ".docker"), 0o755),
		os.WriteFile(filepath.Join(dir, ".docker", "config.json"), []byte(`{"credsStore": "test"}`), 0o644),
		os.WriteFile(filepath.Join(dir, "docker-credential-test"),
			fmt.Appendf(nil, "#!/bin/sh\n[ $(id -u) = %d ] && echo '{\"Username\": \"puller\", \"Secret\": \"secret\"}'\n", id), 0o755)))
	return []string{
		fmt.Sprint("SUDO_UID=", id), fmt.Sprint("SUDO_GID=", id), "SUDO_HOME=" + dir, "DOCKER_CONFIG=",
		"KUBECONFIG=" + filepath.Join(dir, "kubeconfig"), "PATH=" + os.Getenv("PATH") + ":" + dir,
	}
}

func TestPullsGoThroughOneCacheAsRoot(t *testing.T) {
	t.Parallel()
	public, private, corporate := newRealRegistry(t, false), newRealRegistry(t, true), newRealRegistry(t, false)
	var caFile string
	caFile, corporate.TLS = certificateFor(t, "corporate.test")
	public.Start()
	private.Start()
	corporate.StartTLS()
	open := imageUse{public.push(t, "open:1"), corev1.PullAlways, "open:1"}
	secret := imageUse{private.push(t, "secret:1"), corev1.PullAlways, "secret:1"}
	public.push(t, "library/mirrored:1")
	corporate.push(t, "proxied:1")

	config := fmt.Sprintf(`apiVersion: raftup.dev/v1
kind: Cluster
registries:
  docker.io: {mirrors: [%q]}
  corporate.test: {caFile: %q}
`, public.URL, caFile)
	name, user := harness.NewName(t), sudoUserWithLogin(t)
	create := harness.Command("create", "--name", name, "--config", imageFile(t, "cluster.yaml", []byte(config)))
	create.Env = append(append(create.Environ(), user...), "HTTPS_PROXY="+tunnelTo(t, corporate.Listener.Addr().String()).URL)
	harness.Run(create).OK(t)
	configured, plain := harness.Attach(t, name), harness.Shared(t)
	inConfigured, inPlain := configured.Namespace(t), plain.Namespace(t)

	expectImages(t, plain, podUsing(inPlain, "worker-1", open), podUsing(inPlain, "worker-2", open))
	expectImages(t, configured, podUsing(inConfigured, "control-plane", open, secret,
		imageUse{"mirrored:1", corev1.PullAlways, "library/mirrored:1"}, imageUse{"corporate.test/proxied:1", corev1.PullAlways, "proxied:1"}))

	// The private image is in the machine's cache now.
	expectNoImage(t, plain, podUsing(inPlain, "worker-1", secret), "imagePullSecret")
	plain.Raftup("load-image", "--from", "registry", secret.image).Fails(t, "docker login")
	host, _, _ := strings.Cut(secret.image, "/")
	plain.Kubectl("create", "secret", "docker-registry", "login", "--namespace", inPlain,
		"--docker-server", host, "--docker-username", "puller", "--docker-password", "secret").OK(t)
	withSecret := podUsing(inPlain, "worker-2", secret)
	withSecret.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "login"}}
	expectImages(t, plain, withSecret)

	// With a second user, the creator's login is lent only on request, even for what is in the cache.
	configured.Raftup("user", "add", "intern").OK(t)
	expectNoImage(t, configured, podUsing(inConfigured, "control-plane", secret), "--lend-login "+host)
	configured.Raftup("configure", "--lend-login", host).OK(t)
	expectImages(t, configured, podUsing(inConfigured, "control-plane", secret, imageUse{private.push(t, "lent:1"), corev1.PullAlways, "lent:1"}))
	configured.Raftup("configure", "--lend-login", host+"-").OK(t)
	expectNoImage(t, configured, podUsing(inConfigured, "control-plane", secret), "--lend-login "+host)
	expectImages(t, configured, podUsing(inConfigured, "control-plane", open))

	loaded := imageUse{private.push(t, "loaded:1"), corev1.PullAlways, "loaded:1"}
	load := configured.Command("load-image", "--from", "registry", loaded.image)
	load.Env = append(load.Env, user...)
	harness.Run(load).OK(t)

	for _, registry := range []*realRegistry{public, private} {
		registry.Close()
		if len(registry.downloads) == 0 {
			t.Errorf("%s saw no download", registry.URL)
		}
		for blob, count := range registry.downloads {
			if count != 1 {
				t.Errorf("%s sent %s %d times", registry.URL, blob, count)
			}
		}
	}
	// With the registries gone, a node that has never had the public image gets it.
	expectImages(t, plain, podUsing(inPlain, "control-plane", open))
	if pruned := harness.DecodeJSON[cache.Pruned](t, harness.Raftup("image", "prune", "-o", "json")); pruned.Removed == 0 || pruned.Kept != 0 {
		t.Errorf("pruning did %+v", pruned)
	}
	expectImages(t, configured, podUsing(inConfigured, "control-plane", loaded))
	expectNoImage(t, plain, podUsing(inPlain, "worker-1", open), "connection refused")
}

func TestRegistryEndpointIsForNodesOnly(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	ask := func(subject *pki.Subject) error {
		authority, err := identity.AuthorityDir(c.Folder.AuthorityDir()).Cluster()
		harness.Must(t, err)
		config := &tls.Config{RootCAs: authority.Pool()}
		if subject != nil {
			pair, err := authority.Issue(*subject, time.Now(), time.Hour)
			harness.Must(t, err)
			certificate, err := pair.TLS()
			harness.Must(t, err)
			config.Certificates = []tls.Certificate{certificate}
		}
		pid, err := c.Folder.Sandbox("worker-1").PID()
		harness.Must(t, err)
		network, err := netns.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
		harness.Must(t, err)
		defer network.Close()
		address := netip.AddrPortFrom(c.Spec(t).Network.Gateway(), nodefs.RegistryPort)
		client := http.Client{Transport: &http.Transport{
			TLSClientConfig: config, DisableKeepAlives: true,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return network.Dial(ctx, "tcp", address) },
		}}
		response, err := client.Get("https://" + address.String() + image.PinsPath)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	harness.Must(t, ask(&pki.Subject{User: "raftup:agent:worker-1"}))
	if ask(nil) == nil || ask(&pki.Subject{User: "developer"}) == nil {
		t.Error("the endpoint answers others than agents")
	}
}

func TestPullFailureLeadsWithItsCause(t *testing.T) {
	t.Parallel()
	c, host := harness.Shared(t), "localhost:"+harness.FreePort(t)
	expectNoImage(t, c, podUsing(c.Namespace(t), "worker-1", imageUse{host + "/x:1", corev1.PullAlways, ""}), ": 502 "+host+": request failed: connection refused")
}

// The helper is on the caller's PATH alone, and needs a setting that sudo drops.
func TestCredentialHelperHasTheCallersEnvironmentAsRoot(t *testing.T) {
	t.Parallel()
	c, private := harness.Shared(t), newRealRegistry(t, true)
	private.Start()
	var sudos, callers []string
	for _, variable := range sudoUserWithLogin(t) {
		if home, found := strings.CutPrefix(variable, "SUDO_HOME="); found {
			helper := "#!/bin/sh\necho \"{\\\"Username\\\": \\\"puller\\\", \\\"Secret\\\": \\\"$TEST_VAULT\\\"}\"\n"
			harness.Must(t, os.WriteFile(home+"/docker-credential-test", []byte(helper), 0o755))
			callers = append(callers, "HOME="+home, "TEST_VAULT=secret")
		}
		if strings.HasPrefix(variable, "SUDO_") {
			sudos = append(sudos, variable)
		} else {
			callers = append(callers, variable)
		}
	}
	standIn := filepath.Join(t.TempDir(), "sudo-stand-in")
	harness.Must(t, os.Symlink("/bin/sh", standIn))
	sudo := exec.Command(standIn, slices.Concat([]string{"-c", `env -u TEST_VAULT -u HOME PATH=/usr/bin:/bin "$@"; exit $?`, "sudo"}, sudos,
		[]string{harness.Executable(), "load-image", "--name", c.Name, "--from", "registry", private.push(t, "helped:1")})...)
	sudo.Env = append(os.Environ(), callers...)
	harness.Run(sudo).OK(t)
}
