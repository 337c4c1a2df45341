package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

func newVolumeListCommand(app *volumeApp) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List volumes", Args: cobra.NoArgs}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "list the volumes of every namespace")
	node := cmd.Flags().String("node", "", "list only this node's volumes")
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := app.client()
		if err != nil {
			return err
		}
		if *everywhere {
			app.namespace = ""
		}
		volumes, err := client.List(cmd.Context(), app.namespace, *node)
		if err != nil {
			return err
		}
		return printResult(cmd, format, volumes, func(t *table) {
			t.row("NAMESPACE", "NAME", "CLAIM", "STATE", "NODE", "PLUGIN", "SIZE", "USED", "ACCESS")
			for _, hv := range volumes {
				t.row(hv.Namespace, hv.Name, volume.ClaimName(&hv), volumeState(&hv), cmp.Or(hv.Status.NodeName, "-"),
					volumePlugin(&hv), volumeSize(hv.Status.Capacity), volumeSize(hv.Status.Used), volume.DescribeAccess(&hv.Spec))
			}
		})
	}
	return cmd
}

func newVolumeStatusCommand(app *volumeApp) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show a volume's node, path, size, use and claimants",
		Long:  "Show a volume's node, path, size, use and claimants. NAME may also be that of its claim.",
		Args:  cobra.ExactArgs(1),
	}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, hv, err := app.find(cmd.Context(), args[0])
		if err != nil {
			return err
		} else if err := client.CompleteClaimants(cmd.Context(), hv); err != nil {
			return err
		}
		return printResult(cmd, format, hv, func(t *table) { describeVolume(t, hv) })
	}
	return cmd
}

func describeVolume(t *table, hv *v1.HostVolume) {
	t.row("Name:", hv.Name)
	t.row("Namespace:", hv.Namespace)
	t.row("State:", volumeState(hv))
	if ready := volume.Condition(hv, volume.Ready); ready.Message != "" && !volume.Holds(hv, volume.Ready) {
		t.row("Why:", ready.Message)
	}
	t.row("Claim:", volume.ClaimName(hv))
	t.row("Node:", cmp.Or(hv.Status.NodeName, "-"))
	t.row("Path:", cmp.Or(hv.Status.Path, "-"))
	t.row("Plugin:", volumePlugin(hv))
	size := volumeSize(hv.Status.Capacity)
	if hv.Status.SizeEnforced != nil && !*hv.Status.SizeEnforced {
		size += " (not enforced)"
	}
	t.row("Size:", size)
	if resized := volume.Condition(hv, volume.Resized); resized.Message != "" {
		t.row("Growing:", fmt.Sprintf("to %s, but %s", volume.FormatBytes(volume.RequestedBytes(&hv.Spec)), resized.Message))
	}
	t.row("Used:", volumeSize(hv.Status.Used))
	t.row("Access:", fmt.Sprintf("%s, %s", volume.DescribeAccess(&hv.Spec), hv.Spec.VolumeMode))
	t.row("Reclaim:", string(hv.Spec.ReclaimPolicy))
	if owned := volume.Condition(hv, volume.Owned); owned.Reason == volume.ReasonForeign {
		t.row("Never erased:", owned.Message)
	}
	var claimants []string
	for _, claimant := range hv.Status.Claimants {
		if claimant.ReadOnly {
			claimant.Pod += " (read-only)"
		}
		claimants = append(claimants, claimant.Pod)
	}
	t.row("Claimants:", cmp.Or(strings.Join(claimants, ", "), "none"))
}

func volumeState(hv *v1.HostVolume) string {
	state := strings.ToLower(string(cmp.Or(hv.Status.Phase, v1.PhasePending)))
	switch {
	case hv.DeletionTimestamp != nil:
		return state + " (deleting)"
	case volume.Condition(hv, volume.Ready).Reason == volume.ReasonLost:
		return state + " (lost)"
	}
	return state
}

func volumePlugin(hv *v1.HostVolume) string { return cmp.Or(volume.PluginOf(&hv.Spec), "(registered)") }

func volumeSize(size *resource.Quantity) string {
	if size == nil {
		return "-"
	}
	return volume.FormatBytes(size.Value())
}
