// Package provider lets a suite of sigs.k8s.io/e2e-framework run on raftup.
//
//	testenv.Setup(envfuncs.CreateCluster(provider.New(raftuptest.Options{Workers: 2}), name))
package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/pkg/types"

	"raftup.dev/raftup/raftuptest"
)

// Provider makes one cluster, which ends with this process at the latest.
type Provider struct {
	options raftuptest.Options
	version string
	// Cluster is nil until Create has returned.
	*raftuptest.Cluster
}

var (
	_ types.E2EClusterProviderWithImageLoader = (*Provider)(nil)
	_ types.E2EClusterProviderWithLifeCycle   = (*Provider)(nil)
)

// New returns a provider of a cluster with those options.
func New(options raftuptest.Options) *Provider { return &Provider{options: options} }

// WithName names the cluster.
func (p *Provider) WithName(name string) types.E2EClusterProvider {
	p.options.Name = name
	return p
}

// WithVersion has Create fail unless the executable is that version of raftup. Nothing is downloaded.
func (p *Provider) WithVersion(version string) types.E2EClusterProvider {
	p.version = strings.TrimPrefix(version, "v")
	return p
}

// WithPath names the executable.
func (p *Provider) WithPath(path string) types.E2EClusterProvider {
	p.options.Executable = path
	return p
}

// WithOpts applies the framework's options.
func (p *Provider) WithOpts(options ...types.ClusterOpts) types.E2EClusterProvider {
	for _, apply := range options {
		apply(p)
	}
	return p
}

// SetDefaults has nothing to do, since Create fills in what is missing.
func (p *Provider) SetDefaults() types.E2EClusterProvider { return p }

// Create makes the cluster with further arguments of `raftup create`, and returns the path of its kubeconfig.
func (p *Provider) Create(ctx context.Context, args ...string) (string, error) {
	options := p.options
	options.Args = slices.Concat(options.Args, args)
	cluster, err := raftuptest.Start(ctx, options)
	if err != nil {
		return "", err
	}
	if p.version != "" {
		if version, err := cluster.Run(ctx, "--version"); err != nil || !slices.Contains(strings.Fields(version), p.version) {
			return "", errors.Join(fmt.Errorf("install raftup %s, since this is %s", p.version, strings.TrimSpace(version)), err, cluster.Delete())
		}
	}
	p.Cluster = cluster
	return cluster.Kubeconfig, nil
}

// CreateWithConfig is Create with a file in raftup's format or in kind's.
func (p *Provider) CreateWithConfig(ctx context.Context, file string) (string, error) {
	p.options.ConfigFile = file
	return p.Create(ctx)
}

// WaitForControlPlane returns at once, since Create has waited for all of the cluster.
func (p *Provider) WaitForControlPlane(context.Context, klient.Client) error { return nil }

// GetKubeconfig returns the path of the cluster's kubeconfig.
func (p *Provider) GetKubeconfig() string { return p.Kubeconfig }

// GenerateKubeconfig returns the same path. With arguments of `raftup write-config`, such as --internal, it writes another file.
func (p *Provider) GenerateKubeconfig(args ...string) (string, error) {
	if len(args) == 0 {
		return p.Kubeconfig, nil
	}
	path := p.Kubeconfig + "-generated"
	_, err := p.Run(context.Background(), slices.Concat([]string{"write-config", "--kubeconfig", path}, args)...)
	return path, err
}

// GetKubectlContext returns the cluster's context in that file.
func (p *Provider) GetKubectlContext() string {
	return clientcmd.GetConfigFromFileOrDie(p.Kubeconfig).CurrentContext
}

// KubernetesRestConfig reaches the API as its administrator.
func (p *Provider) KubernetesRestConfig() *rest.Config { return p.Config }

// ExportLogs copies the logs of every node and pod to a folder.
func (p *Provider) ExportLogs(ctx context.Context, dir string) error { return p.SaveLogs(ctx, dir) }

// Destroy deletes the cluster, if there is one.
func (p *Provider) Destroy(context.Context) error {
	if p.Cluster == nil {
		return nil
	}
	return p.Delete()
}

func (p *Provider) do(ctx context.Context, args []string, command ...string) error {
	_, err := p.Run(ctx, slices.Concat(command, args)...)
	return err
}

// LoadImage loads an image from Docker, podman or a registry, with further arguments of `raftup load-image`.
func (p *Provider) LoadImage(ctx context.Context, image string, args ...string) error {
	return p.do(ctx, args, "load-image", image)
}

// LoadImageArchive is LoadImage for a file.
func (p *Provider) LoadImageArchive(ctx context.Context, path string, args ...string) error {
	return p.do(ctx, args, "load-image", "--from=file", path)
}

// AddNode adds a worker. raftup chooses its name, and AddNode puts that into node.
func (p *Provider) AddNode(ctx context.Context, node *types.Node, args ...string) error {
	if node.Role != "" && node.Role != "worker" {
		return fmt.Errorf("only a worker can be added, and no %s", node.Role)
	}
	name, err := p.Run(ctx, slices.Concat([]string{"node", "add"}, args)...)
	node.Name = strings.TrimSpace(name)
	return err
}

// RemoveNode drains and removes a worker.
func (p *Provider) RemoveNode(ctx context.Context, node *types.Node, args ...string) error {
	return p.do(ctx, args, "node", "remove", node.Name)
}

// StartNode starts a stopped node.
func (p *Provider) StartNode(ctx context.Context, node *types.Node, args ...string) error {
	return p.do(ctx, args, "node", "start", node.Name)
}

// StopNode shuts a node down without draining it.
func (p *Provider) StopNode(ctx context.Context, node *types.Node, args ...string) error {
	return p.do(ctx, args, "node", "stop", node.Name)
}

// ListNode lists the nodes, each with the state that `raftup status` gives.
func (p *Provider) ListNode(ctx context.Context, args ...string) (nodes []types.Node, err error) {
	output, err := p.Run(ctx, slices.Concat([]string{"status", "--output=json"}, args)...)
	if err != nil {
		return nil, err
	}
	var status struct {
		Nodes []struct {
			Name, Role, State string
			Address           net.IP
		}
	}
	err = json.Unmarshal([]byte(output), &status)
	for _, node := range status.Nodes {
		nodes = append(nodes, types.Node{Name: node.Name, Role: node.Role, Cluster: p.Name, State: node.State, IP: node.Address})
	}
	return nodes, err
}
