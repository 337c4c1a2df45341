package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
)

func newPortCommand(app *app) *cobra.Command {
	return newGroup("port", "Publish nodes' ports on the host", newPortAddCommand(app), newPortRemoveCommand(app), newPortListCommand(app))
}

func newPortAddCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "add [IP:]HOST:NODE[/udp]...",
		Short:             "Lead ports of the host, on 127.0.0.1 unless given, to a node's NodePorts or hostPorts",
		Example:           "  raftup port add 8080:30080 0.0.0.0:5353:30053/udp\n  raftup port add --host-port 5432",
		Args:              needsPort("8080:30080"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	node := cmd.Flags().String("node", "", "lead to this `NODE` (default: the control plane)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("node", app.completeNodes))
	hostPorts := cmd.Flags().StringSlice(hostPortFlag, nil, "instead, let pods reach this `PORT` of the host's loopback as "+spec.HostName+" (repeatable)")
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
		if len(args) == 0 {
			return changeHostPorts(cmd, *hostPorts, c.AddHostPorts, "now reach")
		}
		ports, err := parseAll(args, spec.ParsePort)
		if err != nil {
			return err
		}
		for i := range ports {
			ports[i].Node = *node
		}
		if err := c.AddPorts(cmd.Context(), ports); err != nil {
			return err
		}
		for _, port := range ports {
			fmt.Fprintf(cmd.OutOrStdout(), "Published %s/%s.\n", hostAddress(port), port.Protocol)
		}
		return nil
	})
	return cmd
}

func newPortRemoveCommand(app *app) *cobra.Command {
	var hostPorts []string
	cmd := &cobra.Command{
		Use:               "remove [IP:]HOST[/udp]...",
		Aliases:           []string{"rm"},
		Short:             "Close published ports and their connections",
		Example:           "  raftup port remove 8080 5353/udp",
		Args:              needsPort("8080"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
			if len(args) == 0 {
				return changeHostPorts(cmd, hostPorts, c.RemoveHostPorts, "no longer reach")
			}
			selectors, err := parseAll(args, spec.ParsePortSelector)
			if err != nil {
				return err
			}
			removed, err := c.RemovePorts(cmd.Context(), selectors)
			if err != nil {
				return err
			}
			for _, port := range removed {
				fmt.Fprintf(cmd.OutOrStdout(), "Closed %s/%s.\n", hostAddress(port), port.Protocol)
			}
			return nil
		}),
	}
	cmd.Flags().StringSliceVar(&hostPorts, hostPortFlag, nil, "instead, close this `PORT` of the host's loopback to pods (repeatable)")
	return cmd
}

const hostPortFlag = "host-port"

func changeHostPorts(cmd *cobra.Command, texts []string, change func(context.Context, []uint16) error, outcome string) error {
	ports, err := parseAll(texts, spec.ParsePortNumber)
	if err != nil {
		return err
	}
	if err := change(cmd.Context(), ports); err != nil {
		return err
	}
	for _, port := range ports {
		fmt.Fprintf(cmd.OutOrStdout(), "Pods %s %s:%d.\n", outcome, spec.HostName, port)
	}
	return nil
}

func newPortListCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List published ports", Args: noArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stored, err := app.folder().Load()
		if err != nil {
			return err
		}
		ports := cluster.Ports(stored)
		return printResult(cmd, format, ports, func(t *table) {
			t.row("HOST", "PROTOCOL", "NODE", "NODE PORT")
			for _, port := range ports {
				t.row(hostAddress(port), string(port.Protocol), port.Node, fmt.Sprint(port.NodePort))
			}
		})
	}
	return cmd
}

func needsPort(example string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		hostPorts, _ := cmd.Flags().GetStringSlice(hostPortFlag) // Both commands have the flag.
		if len(args) > 0 && len(hostPorts) > 0 {
			return errors.New("--host-port leads the other way, from pods to the host: give it in a command of its own")
		} else if len(args) == 0 && len(hostPorts) == 0 {
			return fmt.Errorf("name a port, as in `%s %s`", cmd.CommandPath(), example)
		}
		return nil
	}
}

func parseAll[T any](texts []string, parse func(string) (T, error)) (values []T, err error) {
	values = make([]T, len(texts))
	for i, text := range texts {
		if values[i], err = parse(text); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func hostAddress(port spec.Port) string {
	return netip.AddrPortFrom(port.Address, port.HostPort).String()
}
