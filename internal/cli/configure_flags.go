package cli

import (
	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/configure"
)

// addConfigureFlags adds the flags that change a setting. The result reads them.
func addConfigureFlags(cmd *cobra.Command) func() configure.Flags {
	f, flags := configure.Flags{Args: map[string][]string{}}, cmd.Flags()
	// Arguments and URLs may hold commas, so they are not split at them.
	args := map[string]*[]string{}
	for _, program := range configure.Programs {
		args[program.Flag] = flags.StringArray(program.Flag, nil, "give "+program.Name+" an argument, as `NAME=VALUE` (repeatable)")
	}
	flags.StringSliceVar(&f.FeatureGates, "feature-gate", nil, "set a feature gate of every component, as `NAME=true|false` (repeatable)")
	flags.StringSliceVar(&f.RuntimeConfig, "runtime-config", nil, "turn an API on or off, as `API=true|false` (repeatable)")
	flags.StringSliceVar(&f.APINames, "api-name", nil, "add a DNS `NAME` or address to the API server's certificate (repeatable)")

	flags.StringVar(&f.APIAddress, "api-address", "", "reach the API at this unused `ADDRESS` of the control planes' subnet, or by a name that leads to them")
	flags.StringVar(&f.LoadBalancers, "load-balancer-range", "", "give LoadBalancer Services this `RANGE` of the control planes' subnet, as FIRST-LAST or a CIDR block, or - for none")
	flags.StringArrayVar(&f.Mirrors, "registry-mirror", nil, "replace a registry's mirrors, as `REGISTRY=URL` (repeatable, in the order to try)")
	flags.StringArrayVar(&f.CAFiles, "registry-ca", nil, "trust a CA for a registry and its mirrors, as `REGISTRY=FILE` (repeatable)")
	flags.StringSliceVar(&f.PlainHTTP, "registry-plain-http", nil, "talk to this `REGISTRY` without TLS (repeatable)")
	flags.StringSliceVar(&f.SkipVerify, "registry-skip-verify", nil, "accept any certificate of this `REGISTRY` (repeatable)")
	flags.StringSliceVar(&f.LendLogins, "lend-login", nil, "let pods pull with your login for this `REGISTRY` even when the cluster has other users (repeatable)")

	flags.StringSliceVar(&f.Nodes, "node", nil, "apply the flags for nodes only to this sandbox or machine, by `NAME` (repeatable; default: all, and sandboxes added later)")
	flags.StringArrayVar(&f.Node.KubeletArgs, "kubelet-arg", nil, "give the nodes' kubelets an argument, as `NAME=VALUE` (repeatable)")
	flags.StringSliceVar(&f.Node.Labels, "label", nil, "label the nodes, as `KEY=VALUE` (repeatable)")
	flags.StringSliceVar(&f.Node.Taints, "taint", nil, "taint the nodes, as `KEY[=VALUE]:EFFECT` (repeatable)")
	flags.StringVar(&f.Node.CPUs, "cpus", "", "give each node's pods `N` CPUs, or - for all")
	flags.StringVar(&f.Node.Memory, "memory", "", "give each node's pods this `SIZE` of memory, or - for all")
	flags.StringVar(&f.Node.Pool, "pool", "", "put the machines in this `POOL`, or - for none")
	flags.StringArrayVar(&f.Node.VolumeDirs, "volume-dir", nil, "add a `DIR` on the machines for their new volumes (repeatable)")
	return func() configure.Flags {
		for flag, values := range args {
			f.Args[flag] = *values
		}
		return f
	}
}
