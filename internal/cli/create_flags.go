package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

// createFlags holds the flags that describe a new cluster.
type createFlags struct {
	config.Flags
	wish                                     func() (kubebuild.Wish, error)
	from                                     string
	dryRun                                   bool
	workers, controlPlanes                   int
	retain, removeOnStop, autostart, monitor bool
	timeout                                  time.Duration
}

func addCreateFlags(cmd *cobra.Command) *createFlags {
	f := &createFlags{}
	flags := cmd.Flags()
	flags.StringVar(&f.Config, "config", "", "read settings from a raftup or kind `FILE`, or - for standard input; flags override it")
	flags.StringVar(&f.from, "from", "", "copy the cluster in a `SNAPSHOT`: a stored one, a file, or - for standard input")
	flags.IntVar(&f.workers, "workers", 0, "make `N` workers, at most 250; with none, the control plane takes pods")
	flags.IntVar(&f.controlPlanes, "control-planes", 1, "make `N` control planes, at most 7; with 3, the cluster outlasts the loss of any one")
	addSizeFlags(cmd, &f.Node)
	f.wish = addKubernetesFlags(cmd)
	flags.StringSliceVar(&f.Devices, "device", nil, "pass the CDI device `NAME`, such as nvidia.com/gpu=0 or =all, to the first worker, or else the control plane (repeatable)")
	flags.StringSliceVar(&f.Ports, "port", nil, "publish a port of the control plane on the host, as `[IP:]HOST:NODE[/udp]` (repeatable)")
	flags.StringArrayVar(&f.Mounts, "mount", nil, "show a host file or folder in every sandbox, as `HOST:NODE[:ro]` (repeatable)")
	flags.StringSliceVar(&f.HostPorts, "host-port", nil, "let pods reach this `PORT` of the host's loopback as "+spec.HostName+" (repeatable)")
	flags.StringVar(&f.Registry, "registry", "", "run a registry to push to at localhost:`PORT`, which every node pulls from")
	flags.StringVar(&f.CNI, "cni", "", "install your own network plugin from a manifest `FILE`, or none to install it later")
	flags.StringSliceVar(&f.Disable, "disable", nil, "leave out an `ADDON`: "+spec.AddonNames()+" (repeatable)")
	flags.StringVar(&f.Kubeconfig, "kubeconfig", "", "add the cluster to this `FILE` (default: KUBECONFIG, or ~/.kube/config)")
	flags.BoolVar(&f.retain, "retain", false, "keep a cluster that failed to start, for debugging")
	flags.BoolVar(&f.removeOnStop, "rm", false, "delete the cluster when it stops")
	flags.BoolVar(&f.autostart, "autostart", false, "start the cluster at boot, through systemd")
	flags.BoolVar(&f.monitor, "monitor", false, "record the cluster's history for raftup why and raftup dashboard")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the settings and this machine, print the cluster's description, and make nothing")
	flags.BoolVar(&f.KindNames, "kind-names", false, "name the context and the nodes as kind does")
	flags.StringVar(&f.KindImage, "kind-image", "", "what the kind command got as --image")
	_ = flags.MarkHidden("kind-image")
	cmd.MarkFlagsMutuallyExclusive("kind-names", "from")
	bindTimeoutFlag(cmd, &f.timeout, whenStalled)

	_ = cmd.MarkFlagFilename("config", "yaml", "yml", "json")
	var addons []string
	for _, addon := range spec.Addons {
		addons = append(addons, string(addon))
	}
	_ = cmd.RegisterFlagCompletionFunc("disable", cobra.FixedCompletions(addons, cobra.ShellCompDirectiveNoFileComp))
	return f
}

// request combines the flags with the configuration file. The file's name
// counts only where the given name is merely the default.
func (f *createFlags) request(cmd *cobra.Command, name string) (*config.Request, error) {
	if err := f.checkFrom(cmd); err != nil {
		return nil, err
	}
	flags := f.Flags
	flags.Stdin = cmd.InOrStdin()
	flags.DefaultName = name
	if namesCluster(cmd) {
		flags.Name = name
	}
	flags.Workers = ifGiven(cmd, "workers", f.workers)
	flags.ControlPlanes = ifGiven(cmd, "control-planes", f.controlPlanes)
	flags.Retain = ifGiven(cmd, "retain", f.retain)
	flags.RemoveOnStop = ifGiven(cmd, "rm", f.removeOnStop)
	flags.Autostart = ifGiven(cmd, "autostart", f.autostart)
	flags.Monitor = ifGiven(cmd, "monitor", f.monitor)
	flags.Timeout = ifGiven(cmd, "timeout", f.timeout)
	var err error
	if flags.Kubernetes, err = f.wish(); err != nil {
		return nil, err
	}
	request, err := config.Load(flags)
	if err != nil {
		return nil, err
	}
	request.DryRun = f.dryRun
	if len(request.Machines) > 0 {
		request.Warnings = append(request.Warnings, fmt.Sprintf(
			"create does not enroll the file's machines: `raftup configure --config %s --name %s` does", f.Config, request.Cluster.Name))
	}
	return request, nil
}

// addKubernetesFlags adds the flags that choose a version of Kubernetes. The result reads them.
func addKubernetesFlags(cmd *cobra.Command) func() (kubebuild.Wish, error) {
	flags := cmd.Flags()
	version := flags.String("kubernetes-version", "", "run this `VERSION` of Kubernetes, such as 1.34 or 1.34.3, which is fetched once")
	from := flags.String("kubernetes-from", "", "run the programs of Kubernetes that are in this `DIR`")
	mirror := flags.String("kubernetes-mirror", "", "fetch Kubernetes from this `URL` (default: "+kubebuild.MirrorVariable+", or https://dl.k8s.io/release)")
	_ = cmd.MarkFlagDirname("kubernetes-from")
	return func() (wish kubebuild.Wish, err error) {
		wish.From, wish.Mirror = config.FlagPath(*from), *mirror
		if *version == "" {
			return wish, nil
		}
		if wish.Version, err = kubebuild.ParseVersion(*version); err != nil {
			return wish, fmt.Errorf("--kubernetes-version: %w", err)
		}
		return wish, nil
	}
}

func (f *createFlags) checkFrom(cmd *cobra.Command) error {
	switch {
	case !cmd.Flags().Changed("from"):
		return nil
	case f.from == "":
		return errors.New("--from is empty: name a snapshot or a file")
	case f.from == "-" && f.Config == "-":
		return errors.New("--from and --config cannot both read standard input: put one of them in a file")
	case f.from == "-" && term.IsTerminal(int(os.Stdin.Fd())):
		return errors.New("--from - reads a snapshot file from standard input: redirect one to it")
	case cmd.Flags().Changed("cni"):
		return errors.New("--cni cannot go with --from: a clone has the network plugin of its snapshot")
	}
	return nil
}

func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}

// addNodeFlags adds the flags that describe a new node. Settings gives the result.
func addNodeFlags(cmd *cobra.Command) *config.NodeFlags {
	f := &config.NodeFlags{}
	addSizeFlags(cmd, f)
	cmd.Flags().StringSliceVar(&f.Labels, "label", nil, "label the node, as `KEY=VALUE` (repeatable)")
	cmd.Flags().StringSliceVar(&f.Taints, "taint", nil, "taint the node, as `KEY[=VALUE]:EFFECT` (repeatable)")
	return f
}

func addSizeFlags(cmd *cobra.Command, f *config.NodeFlags) {
	cmd.Flags().StringVar(&f.CPUs, "cpus", "", "give each node `N` CPUs, such as 2 or 0.5, reported and enforced")
	cmd.Flags().StringVar(&f.Memory, "memory", "", "give each node this `SIZE` of memory, such as 2Gi, reported and enforced")
}
