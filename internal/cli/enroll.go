package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/config"
	"raftup.dev/raftup/internal/workflow/enroll"
)

func newEnrollCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enroll [USER@]HOST...",
		Short: "Add machines to a running cluster over SSH",
		Long: "Add machines to a running cluster over SSH, with your own SSH configuration, keys and agent. " +
			"The machines need no internet access. Running it again changes nothing, or finishes an interrupted run; settings that it does not name stay. " +
			"A HOST may hold ranges, such as gpu[01-04,07] or gpu[01:16].",
		Example: "  raftup enroll admin@gpu-01 --pool gpu --taint gpu=true:NoSchedule\n  raftup enroll 'root@gpu[01-16]' --volume-dir /data1 --volume-dir /data2\n" +
			"  raftup enroll --inventory hosts.ini --limit gpus --dry-run\n  raftup enroll --control-plane m1 m2 m3 --api-address 192.0.2.100",
	}
	var (
		defaults  enroll.Request
		options   enroll.Options
		marks     config.NodeFlags
		inventory enroll.Inventory
	)
	flags := cmd.Flags()
	ssh := addSSHFlags(cmd)
	flags.StringVar(&inventory.Path, "inventory", "", "enroll the machines in this `FILE`: one on each line, or Ansible's INI or YAML")
	flags.StringArrayVar(&inventory.Limit, "limit", nil, "take only this `GROUP-OR-HOST`[,...] of an Ansible inventory; one after ! is left out")
	flags.StringVar(&defaults.NodeName, "node-name", "", "the node's `NAME` (default: the machine's hostname)")
	controlPlane := flags.Bool("control-plane", false, "make the machines control planes, which run etcd and an API server, and have the cluster's keys")
	firstControlPlanes := flags.Int(firstControlPlanesFlag, 0, "what create got as --control-planes")
	_ = flags.MarkHidden(firstControlPlanesFlag)
	lan := addLANFlags(cmd)
	flags.StringVar(&defaults.Pool, "pool", "", "put the node in this `POOL`")
	flags.StringSliceVar(&marks.Labels, "label", nil, "label the node, as `KEY=VALUE` (repeatable)")
	flags.StringSliceVar(&marks.Taints, "taint", nil, "taint the node, as `KEY[=VALUE]:EFFECT` (repeatable)")
	flags.StringVar(&marks.CPUs, "cpus", "", "give the node `N` of the machine's CPUs, such as 2 or 0.5")
	flags.StringVar(&marks.Memory, "memory", "", "give the node this `SIZE` of the machine's memory, such as 64Gi")
	flags.StringArrayVar(&defaults.KubeletArgs, "kubelet-arg", nil, "pass `--NAME=VALUE` to the kubelet (repeatable)")
	flags.StringArrayVar(&defaults.VolumeDirs, "volume-dir", nil, "keep new volumes in this `FOLDER`, which the machine has already (repeatable)")
	flags.StringVar(&defaults.Site, "site", "", "machines of one `SITE` talk to each other directly (default: by subnet)")
	flags.TextVar(&defaults.Address, "address", netip.Addr{}, "the `IP` at which others reach the machine (default: the one that SSH reaches)")
	flags.TextVar(&options.HubAddress, "hub-address", netip.Addr{}, "the `IP` at which machines reach this computer (default: the first that answers)")
	flags.IntVar(&defaults.MTU, "mtu", 0, "the MTU of the path to the machine, in `BYTES` (default: measured)")
	flags.StringVar((*string)(&defaults.Firewall), "firewall", "",
		"`MODE` open (the default) accepts the cluster's traffic in the machine's chains that would drop it, and keep changes none")
	flags.StringVar(&options.Binary, "binary", "", "upload this raftup `FILE` to the machines of its architecture")
	flags.BoolVar(&options.DryRun, "dry-run", false, "print the findings and the changes, and make none")
	flags.BoolVar(&options.PrintHost, "print-host", false, "make only the machine's keys, and print its Host")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "print-host")
	timeout := addTimeoutFlag(cmd)
	format := addOutputFlag(cmd)
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, destinations []string) (err error) {
		settings, err := marks.Settings()
		if err != nil {
			return err
		}
		defaults.Labels, defaults.Taints, options.Timeout = settings.Labels, settings.Taints, *timeout
		defaults.CPUs, defaults.Memory = settings.CPUs, settings.Memory
		if options.SSH, defaults.SSH, err = ssh.resolve(cmd); err != nil {
			return err
		}
		if options.LAN, err = lan(); err != nil {
			return err
		} else if *controlPlane {
			defaults.Role = spec.ControlPlane
		}
		var requests []enroll.Request
		if cmd.Flags().Changed("inventory") {
			if requests, err = inventory.Read(caller.Current(), defaults, reporter(cmd).Warnf); err != nil {
				return err
			}
		} else if len(inventory.Limit) > 0 {
			return errors.New("--limit picks from an Ansible inventory: name one with --inventory")
		}
		for _, pattern := range destinations {
			more, err := defaults.ForEach(pattern)
			if err != nil {
				return err
			}
			requests = append(requests, more...)
		}
		if flags.Changed(firstControlPlanesFlag) {
			if err := enroll.ChooseControlPlanes(requests, *firstControlPlanes); err != nil {
				return err
			}
		}
		results, err := enroll.Run(cmd.Context(), c, requests, options, reporter(cmd))
		if len(results) == 0 {
			return err
		}
		return errors.Join(err, printEnrolment(cmd, format, results, options), failures(results))
	})
	return cmd
}

func printEnrolment(cmd *cobra.Command, format *outputFormat, results []enroll.Result, options enroll.Options) error {
	if options.PrintHost && *format == formatTable {
		return printHosts(cmd, results)
	}
	return printResult(cmd, format, results, func(t *table) {
		if options.DryRun {
			planTable(t, results)
		}
		t.row("MACHINE", "NODE", "ADDRESS", "RESULT")
		for _, result := range results {
			if result.Node == "" {
				t.row(result.Machine, "-", "-", string(result.Outcome))
			} else {
				t.row(result.Machine, result.Node, result.Address.String(), string(result.Outcome))
			}
		}
	})
}

func planTable(t *table, results []enroll.Result) {
	for _, result := range results {
		t.row(result.Machine + ":")
		for _, finding := range result.Findings {
			t.row("  "+string(finding.Verdict), finding.Check, finding.Detail)
			if finding.Fix != "" {
				t.row("", "", "fix: "+finding.Fix)
			}
		}
		for _, change := range result.Changes {
			t.row("  would " + change)
		}
		t.row()
	}
}

func printHosts(cmd *cobra.Command, results []enroll.Result) error {
	for _, result := range results {
		if result.Host == nil {
			continue
		}
		manifest, err := yaml.Marshal(result.Host)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "---\n%s", manifest)
	}
	return nil
}

func failures(results []enroll.Result) error {
	var lines []string
	for _, result := range results {
		if result.Outcome == enroll.Failed {
			lines = append(lines, result.Machine+": "+result.Error)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}

func newUnenrollCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unenroll NODE",
		Short: "Drain an enrolled machine, revoke it, and remove raftup from it",
		Long:  "Drain an enrolled machine, revoke it, and remove raftup from it. The data of its volumes stays. It is reached as it was when it was enrolled, unless flags say otherwise.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one enrolled machine, as in `raftup unenroll gpu-01`: `raftup status` lists them")
			}
			return nil
		},
	}
	var options enroll.RemoveOptions
	ssh := addSSHFlags(cmd)
	cmd.Flags().StringVar(&options.Binary, "binary", "", "upload this raftup `FILE` if the machine has lost its own")
	cmd.Flags().BoolVar(&options.Force, "force", false, "go on if the machine cannot be reached, and ignore disruption budgets")
	cmd.Flags().BoolVar(&options.DeleteVolumes, "delete-volumes", false, "delete the data of the volumes that raftup made on the machine")
	timeout := addRemovalFlag(cmd)
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, names []string) (err error) {
		options.Timeout = *timeout
		if options.SSH, options.Override, err = ssh.resolve(cmd); err != nil {
			return err
		}
		if err := enroll.Remove(cmd.Context(), c, names[0], options, reporter(cmd)); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Unenrolled %s.\n", names[0])
		return nil
	})
	return cmd
}
