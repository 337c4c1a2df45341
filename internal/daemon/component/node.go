// Package component turns a node's configuration into the arguments and files
// of each upstream program.
package component

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// Where a node finds its keys.
const (
	Credentials = identity.CredentialsDir(nodefs.CredentialsDir)
	Authority   = identity.AuthorityDir(nodefs.AuthorityDir)
)

// Node is a node's configuration, with all that follows from it.
type Node struct{ nodeconfig.Config }

// NodeOf returns one of a cluster's sandboxes.
func NodeOf(cluster *spec.Cluster, node spec.Node) Node {
	return Node{nodeconfig.OfSandbox(cluster, node)}
}

// Self returns the node that this process runs on.
func Self() (Node, error) {
	config, err := nodeconfig.Load(nodefs.ConfigFile)
	if err != nil {
		return Node{}, err
	}
	// A crash can part the file from the link.
	config.Software.Release, err = release.ID()
	return Node{config}, err
}

// Program is how to run one component.
type Program struct {
	Name string
	Args []string
	// Files are written before it starts.
	Files []File
}

// Command is the command line that runs a program on the node.
func (n Node) Command(program Program) []string {
	if n.Software.Build == "" || !slices.Contains(kubebuild.Programs, program.Name) {
		return append([]string{filepath.Join(nodefs.BinDir, program.Name)}, program.Args...)
	}
	path := kubebuild.Store(nodefs.BuildsDir).Path(n.Software.Build, runtime.GOARCH, program.Name)
	return append([]string{filepath.Join(nodefs.BinDir, release.Init), process.BecomeFlag, path}, program.Args...)
}

// Stamp changes whenever a program would have to be started anew.
func (n Node) Stamp(program Program) string {
	origin := n.Software.Release
	if slices.Contains(kubebuild.Programs, program.Name) {
		origin = cmp.Or(n.Software.Build, origin)
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", origin, program)))
}

// File is a generated configuration file.
type File struct {
	Path    string
	Content []byte
}

// OwnURL is the address of one of the node's ports.
func (n Node) OwnURL(port uint16) string {
	return "https://" + netip.AddrPortFrom(n.Address, port).String()
}

// APIURL is where the node reaches an API server.
func (n Node) APIURL() string {
	return n.urlOf(netip.AddrPortFrom(n.ControlPlanes[0], nodefs.APIPort), nodefs.LocalAPIPort)
}

// JoinURL is where it gets its certificates.
func (n Node) JoinURL() string {
	return n.urlOf(netip.AddrPortFrom(n.ControlPlanes[0], nodefs.JoinPort), nodefs.LocalJoinPort)
}

// RegistryURL is where it pulls every image from.
func (n Node) RegistryURL() string {
	return n.urlOf(netip.AddrPortFrom(n.Network.Gateway(), nodefs.RegistryPort), nodefs.LocalRegistryPort)
}

// urlOf leads to the only server, or in a replicated cluster to the agent's balancer.
func (n Node) urlOf(only netip.AddrPort, balancer uint16) string {
	if n.Replicated {
		only = nodefs.OnLoopback(balancer)
	}
	return "https://" + only.String()
}

// REST returns a client configuration that follows the certificate's renewals.
func (n Node) REST(purpose identity.Purpose) *rest.Config {
	pair, host := Credentials.Pair(purpose), n.APIURL()
	if purpose == identity.ForControllerManager || purpose == identity.ForScheduler {
		// During an upgrade, another node's may be older than they are.
		host = n.OwnURL(nodefs.APIPort)
	}
	return &rest.Config{
		Host:            host,
		TLSClientConfig: rest.TLSClientConfig{CAFile: Credentials.Authority(), CertFile: pair, KeyFile: pair},
		// On one machine it saves nothing, and costs both ends CPU and memory.
		DisableCompression: n.Kind == nodeconfig.Sandbox,
		QPS:                clientQPS,
		Burst:              clientBurst,
	}
}

// Upstream's limits of 5 to 50 requests a second suit a shared server. Here they only add waiting.
const (
	clientQPS   = 200
	clientBurst = 400
)

func (n Node) kubeconfig(purpose identity.Purpose) (File, error) {
	api := n.REST(purpose)
	cluster := clientcmdv1.Cluster{Server: api.Host, CertificateAuthority: api.CAFile, DisableCompression: api.DisableCompression}
	return kubeconfigFile(string(purpose)+".kubeconfig", cluster, clientcmdv1.AuthInfo{ClientCertificate: api.CertFile, ClientKey: api.KeyFile})
}

func kubeconfigFile(file string, cluster clientcmdv1.Cluster, user clientcmdv1.AuthInfo) (File, error) {
	const name = "default"
	return jsonFile(file, clientcmdv1.Config{
		APIVersion:     "v1",
		Kind:           "Config",
		Clusters:       []clientcmdv1.NamedCluster{{Name: name, Cluster: cluster}},
		AuthInfos:      []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: user}},
		Contexts:       []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		CurrentContext: name,
	})
}

func jsonFile[T any](name string, value T) (File, error) {
	content, err := json.MarshalIndent(value, "", "  ")
	return File{Path: nodefs.RunDir + "/" + name, Content: content}, err
}

// switches renders a flag such as --feature-gates, or nothing if there are none.
func switches(flag string, values map[string]bool) []string {
	if len(values) == 0 {
		return nil
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, fmt.Sprintf("%s=%t", name, values[name]))
	}
	return []string{flag + "=" + strings.Join(pairs, ",")}
}

func (n Node) featureGates() []string { return switches("--feature-gates", n.Kubernetes.FeatureGates) }

// override replaces each of raftup's arguments that the user gives too. Lists
// that raftup relies on are the exception: upstream adds up their repeats.
func override(own, users []string) []string {
	additive := []string{"--enable-admission-plugins", "--feature-gates", "--runtime-config"}
	flag := func(argument string) string {
		name, _, _ := strings.Cut(argument, "=")
		return name
	}
	kept := slices.DeleteFunc(slices.Clone(own), func(argument string) bool {
		return !slices.Contains(additive, flag(argument)) &&
			slices.ContainsFunc(users, func(other string) bool { return flag(other) == flag(argument) })
	})
	return append(kept, users...)
}
