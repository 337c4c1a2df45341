package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	hostsconfig "github.com/containerd/containerd/v2/core/remotes/docker/config"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"k8s.io/apimachinery/pkg/util/wait"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/disk"
)

const (
	// kubernetesNamespace is where containerd keeps the kubelet's images.
	kubernetesNamespace = "k8s.io"
	// patience is how long containerd or the keeper may take to start or restart.
	patience = time.Minute
)

// Sync waits for containerd, then pulls, unpacks and pins the pause image and
// this node's loaded images. One image's failure does not hold back the others.
func Sync(ctx context.Context, config Config) error {
	outcomes, err := Reconcile(ctx, config)
	for _, outcome := range outcomes {
		if outcome.Error != "" {
			err = errors.Join(err, fmt.Errorf("image %s: %s", outcome.Name, outcome.Error))
		}
	}
	return err
}

// Reconcile is Sync with a result for each image.
func Reconcile(ctx context.Context, config Config) ([]image.Outcome, error) {
	ctx = namespaces.WithNamespace(ctx, kubernetesNamespace)
	// First, because the hosts folder is only sure to be written once containerd runs.
	client, err := connect(ctx, config.ContainerdSocket)
	if err != nil {
		return nil, fmt.Errorf("wait for containerd: %w", err)
	}
	defer client.Close()
	// A run with an older list must not undo a run with a newer one.
	unlock, err := disk.Lock(ctx, config.HostsDir, func() {})
	if err != nil {
		return nil, err
	}
	defer unlock()
	hosts := hostsconfig.ConfigureHosts(ctx, hostsconfig.HostOptions{HostDir: hostsconfig.HostDirFromRoot(config.HostsDir)})
	var pins []image.Pin
	if err := retry(ctx, func() (err error) { pins, err = fetchPins(ctx, hosts, config.RegistryURL); return err }); err != nil {
		return nil, fmt.Errorf("ask the keeper for the images of %s: %w", config.NodeName, err)
	}

	holder := holder{client: client, resolver: docker.NewResolver(docker.ResolverOptions{Hosts: hosts})}
	var outcomes []image.Outcome
	failed := map[string]bool{}
	for _, pin := range pins {
		outcome := image.Outcome{Pin: pin}
		if err := holder.hold(ctx, pin); err != nil {
			outcome.Error, failed[pin.Name] = err.Error(), true
		}
		outcomes = append(outcomes, outcome)
	}
	if err := holder.releaseOthers(ctx, pins, failed); err != nil {
		slog.Warn("replaced images stay until the next load or start", "error", err)
	}
	return outcomes, nil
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
