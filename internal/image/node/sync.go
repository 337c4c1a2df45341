package node

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"slices"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	hostsconfig "github.com/containerd/containerd/v2/core/remotes/docker/config"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/util/wait"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/image"
)

const (
	// kubernetesNamespace is where containerd keeps the kubelet's images.
	kubernetesNamespace = "k8s.io"
	// patience is how long containerd or the keeper may take to start or restart.
	patience = time.Minute
)

// Sync pulls, unpacks and pins the pause image and this node's loaded images. One image's failure does not hold back the others.
func Sync(ctx context.Context, config Config) error {
	outcomes, err := Reconcile(ctx, config, nil, nil)
	for _, outcome := range outcomes {
		if outcome.Error != "" {
			err = errors.Join(err, fmt.Errorf("image %s: %s", outcome.Name, outcome.Error))
		}
	}
	return err
}

// Reconcile makes the node hold its pins, and returns a result for each. It looks for damage in those that check names.
func Reconcile(ctx context.Context, config Config, check []digest.Digest, offers []image.Layer) (outcomes []image.Outcome, err error) {
	defer discard(config, offers)
	err = withHolder(ctx, config, func(ctx context.Context, h holder) error {
		pins, err := h.awaitPins(ctx)
		if err != nil {
			return fmt.Errorf("ask the keeper for the images of %s: %w", config.NodeName, err)
		}
		if err := h.checkOnce(ctx); err != nil {
			return err
		}
		defer h.take(ctx, offers)()
		failed := map[string]bool{}
		for _, pin := range pins {
			outcome := image.Outcome{Pin: pin}
			if err := h.hold(ctx, pin, slices.Contains(check, pin.Digest)); err != nil {
				outcome.Error, failed[pin.Name] = err.Error(), true
			}
			outcomes = append(outcomes, outcome)
		}
		if err := h.releaseOthers(ctx, pins, failed); err != nil {
			slog.Warn("replaced images stay until the next load or start", "error", err)
		}
		return nil
	})
	return outcomes, err
}

// turn keeps a run with an older list of pins from undoing a run with a newer one.
var turn = make(chan struct{}, 1)

// withHolder waits for containerd and for its turn.
func withHolder(ctx context.Context, config Config, work func(context.Context, holder) error) error {
	ctx = namespaces.WithNamespace(ctx, kubernetesNamespace)
	// First, because the hosts folder is only sure to be written once containerd runs.
	client, err := connect(ctx, config.ContainerdSocket)
	if err != nil {
		return fmt.Errorf("wait for containerd: %w", err)
	}
	defer client.Close()
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// Given a pool, it does not load the system's authorities into each agent.
	trusted, err := pki.LoadPool(config.CAFile)
	if err != nil {
		return err
	}
	hosts := hostsconfig.ConfigureHosts(ctx, hostsconfig.HostOptions{HostDir: hostsconfig.HostDirFromRoot(config.HostsDir), DefaultTLS: &tls.Config{RootCAs: trusted}})
	return work(ctx, holder{config: config, client: client, hosts: hosts, resolver: docker.NewResolver(docker.ResolverOptions{Hosts: hosts})})
}

func (h holder) awaitPins(ctx context.Context) (pins []image.Pin, err error) {
	err = retry(ctx, func() (err error) { pins, err = fetchPins(ctx, h.hosts, h.config.RegistryURL); return err })
	return pins, err
}

func fetchPins(ctx context.Context, hosts docker.RegistryHosts, registryURL string) ([]image.Pin, error) {
	endpoints, err := hosts(image.BuiltInHost)
	if err != nil {
		return nil, err
	}
	client := endpoints[0].Client
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, registryURL+image.PinsPath, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(image.ArchitectureHeader, runtime.GOARCH)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return nil, fmt.Errorf("%s: %s", response.Status, message)
	}
	var pins []image.Pin
	err = json.NewDecoder(response.Body).Decode(&pins)
	return pins, err
}

func connect(ctx context.Context, socket string) (*containerd.Client, error) {
	// gRPC would wait a second after a refused connection.
	if err := retry(ctx, func() error { return probe(ctx, socket) }); err != nil {
		return nil, err
	}
	return containerd.New(socket)
}

// retry returns the last error of something that did not succeed in time.
func retry(ctx context.Context, attempt func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = attempt()
		return last == nil, nil
	})
	if last != nil {
		return last
	}
	return err
}

func probe(ctx context.Context, socket string) error {
	connection, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	return connection.Close()
}
