package harness

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/state/nodefs"
)

// BareAPIServer runs etcd and the API server alone until the test ends. It
// returns how long they took to pass /readyz: the floor under any cluster's start.
func BareAPIServer(t testing.TB) (api *rest.Config, floor time.Duration) {
	t.Helper()
	dir, err := os.MkdirTemp(Scratch(), "bare-")
	Must(t, err)
	keys := identity.AuthorityDir(dir)
	Must(t, keys.Ensure(time.Now()))
	Must(t, identity.NewTokenKey()(keys))
	authority, err := keys.Cluster()
	Must(t, err)
	serving, err := authority.Issue(pki.Subject{User: "server", Names: []string{"127.0.0.1"}}, time.Now(), time.Hour)
	Must(t, err)
	servingFile := filepath.Join(dir, "serving.pem")
	Must(t, serving.Write(servingFile))
	admin, err := authority.Issue(pki.Subject{User: "admin", Groups: []string{user.SystemPrivilegedGroup}}, time.Now(), time.Hour)
	Must(t, err)
	port := FreePort(t)
	api = &rest.Config{
		Host:            "https://127.0.0.1:" + port,
		TLSClientConfig: rest.TLSClientConfig{CAData: authority.PEM(), CertData: admin.Certificate, KeyData: admin.Key},
		QPS:             -1,
	}
	client := discovery.NewDiscoveryClientForConfigOrDie(api).RESTClient()

	began := time.Now()
	etcd, peer := "unix://"+dir+"/etcd.sock", "unix://"+dir+"/peer.sock"
	startProgram(t, nodefs.Etcd, "--data-dir="+dir+"/etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
		"--heartbeat-interval=20", "--election-timeout=100")
	PollClosely(t, func() error {
		_, err := os.Stat(dir + "/etcd.sock")
		return err
	})
	startProgram(t, nodefs.APIServer, "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--secure-port="+port,
		"--advertise-address=192.0.2.1", "--service-cluster-ip-range=10.96.0.0/20", "--authorization-mode=Node,RBAC",
		"--tls-cert-file="+servingFile, "--tls-private-key-file="+servingFile, "--client-ca-file="+keys.ClusterCertificate(),
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file="+keys.TokenKey(),
		"--service-account-signing-key-file="+keys.TokenKey())
	PollClosely(t, func() error { return apistate.Ready(t.Context(), client) })
	return api, time.Since(began)
}

// PollClosely is Eventually for a measurement, which a growing interval would blur.
func PollClosely(t testing.TB, check func() error) {
	t.Helper()
	for began := time.Now(); check() != nil; time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > Patience {
			Must(t, check())
		}
	}
}

func startProgram(t testing.TB, name string, args ...string) {
	t.Helper()
	cmd := &exec.Cmd{Path: Executable(), Args: append([]string{name}, args...)}
	Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// FreePort returns a port of 127.0.0.1 on which nothing listens.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:")
}
