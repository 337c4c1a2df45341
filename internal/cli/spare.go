package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/workflow/cluster"
)

func newSpareCommand(app *app) *cobra.Command {
	refill := &cobra.Command{
		Use: cluster.RefillCommand + " ID", Short: "Replace a spare that was taken", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			slots, err := app.slots(args)
			if err != nil {
				return err
			}
			return cluster.Refill(cmd.Context(), slots[0], reporter(cmd))
		},
	}
	return newGroup("spare", "Keep clusters ready, so that create need not wait", newSpareAddCommand(app), newSpareListCommand(app), newSpareRemoveCommand(app), refill)
}

func newSpareAddCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add",
		Short: "Start a cluster and pause it, for a later create",
		Long: `Start a cluster and pause it. A later create with the same settings takes it under
the new name, and starts a replacement in the background. The flags are those of create.
With --kind-names, the spare is for the kind command, and serves only the given --name.`,
		Example: `  raftup spare add --workers 2
  raftup spare add --from seeded
  raftup spare add --kind-names --name kind --config kind.yaml`,
		Args: noArgs,
	}
	flags := addCreateFlags(cmd)
	// So that create's line can be pasted. Whichever create takes the spare decides these.
	for _, name := range []string{"kubeconfig", "port", "retain", "rm", "autostart", "monitor", "dry-run"} {
		cobra.CheckErr(cmd.Flags().MarkHidden(name))
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		began, name := time.Now(), app.name
		if flags.dryRun {
			return errors.New("--dry-run is for create: `raftup create --dry-run` checks the same settings")
		} else if flags.KindNames && !namesCluster(cmd) {
			name = "kind"
		}
		request, err := flags.request(cmd, name)
		if err != nil {
			return err
		}
		report := reporter(cmd)
		for _, warning := range request.Warnings {
			report.Warnf("%s", warning)
		}
		slot, err := cluster.AddSpare(cmd.Context(), app.places.Own, request, cluster.Source{Name: flags.from}, report)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Added the spare %s in %.1fs.\n", slot.ID, time.Since(began).Seconds())
		}
		return err
	}
	return cmd
}

func newSpareListCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the spares, with the memory that each holds", Args: cobra.NoArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		spares, err := cluster.ListSpares(app.places.Own)
		if err != nil {
			return cmp.Or(app.places.Own.RequireOwn(), err)
		}
		return printResult(cmd, format, spares, func(t *table) {
			t.row("ID", "STATE", "NODES", "FROM", "KIND NAME", "MEMORY", "AGE", "PROBLEM")
			for _, spare := range spares {
				t.row(spare.ID, string(spare.State), fmt.Sprint(spare.NodeCount), cmp.Or(spare.From, "-"), cmp.Or(spare.KindName, "-"),
					units.BytesSize(float64(spare.MemoryBytes)), ageOf(spare.Created), cmp.Or(spare.Problem, "-"))
			}
		})
	}
	return cmd
}

func newSpareRemoveCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "remove {ID... | --all}", Aliases: []string{"rm"}, Short: "Remove spares, which are then no longer replaced"}
	all := cmd.Flags().Bool("all", false, "remove every spare")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		if *all == (len(ids) > 0) {
			return errors.New("give either --all, or IDs from `raftup spare list`")
		}
		slots, err := app.slots(ids)
		if err != nil {
			return err
		}
		for _, slot := range slots {
			if err := cluster.RemoveSpare(cmd.Context(), slot, reporter(cmd)); err != nil {
				return fmt.Errorf("remove the spare %s: %w", slot.ID, err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Removed the spare %s.\n", slot.ID)
		}
		return nil
	}
	return cmd
}

// slots returns the named ones, or with no IDs all.
func (a *app) slots(ids []string) ([]home.Slot, error) {
	all, err := a.places.Own.Slots()
	if err != nil || len(ids) == 0 {
		return all, err
	}
	for _, id := range ids {
		if !slices.Contains(all, home.Slot{Home: a.places.Own, ID: id}) {
			return nil, fmt.Errorf("there is no spare %q: see `raftup spare list`", id)
		}
	}
	return slices.DeleteFunc(all, func(slot home.Slot) bool { return !slices.Contains(ids, slot.ID) }), nil
}
