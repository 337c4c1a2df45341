package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/workflow/cluster"
)

func newListCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, SuggestFor: []string{"get"}, Short: "List your clusters", Args: cobra.NoArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		clusters, err := cluster.List(app.places.Own)
		if err != nil {
			return cmp.Or(app.places.Own.RequireOwn(), err)
		}
		if other, found := app.places.Elsewhere(); found && other == home.Default {
			cmd.PrintErrln("There are also clusters that were made as root: add sudo to list them.")
		} else if found {
			cmd.PrintErrln("You also have clusters that were made without root: drop sudo to list them.")
		}
		return printResult(cmd, format, clusters, func(t *table) {
			t.row("NAME", "STATE", "NODES", "SERVER", "AGE", "KUBERNETES")
			for _, c := range clusters {
				t.row(c.Name, string(c.State), fmt.Sprint(c.NodeCount), cmp.Or(c.Server, "-"), ageOf(c.Created), cmp.Or(c.Kubernetes, "-"))
			}
		})
	}
	return cmd
}

func newStatusCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show a cluster's nodes, programs and certificates", Args: noArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := cluster.Inspect(cmd.Context(), app.folder())
		if err != nil {
			return err
		}
		return printResult(cmd, format, status, func(t *table) { statusTable(t, status) })
	}
	return cmd
}

func statusTable(t *table, status cluster.Status) {
	t.row("Cluster:", status.Name)
	t.row("State:", string(status.State))
	t.row("Release:", cmp.Or(status.Release, "unknown: its executable is gone, and this raftup takes over at the next start"))
	t.row("Kubernetes:", status.Kubernetes)
	t.row("Server:", status.Server)
	t.row("Ranges:", fmt.Sprintf("nodes %s, pods %s, Services %s", status.Network.Nodes, status.Network.Pods, status.Network.Services))
	t.row("Kubeconfig:", "valid until "+dayOf(status.KubeconfigExpires))
	t.row("Folder:", status.Folder)
	t.row("Disk:", units.BytesSize(float64(status.DiskFreeBytes))+" free"+machinesRoom(status.Nodes))
	if database := status.Database; database != nil {
		t.row("etcd:", fmt.Sprintf("%s of %s used", units.BytesSize(float64(database.SizeBytes)), units.BytesSize(float64(database.QuotaBytes))))
		if len(database.Members) > 0 {
			t.row("Members:", describeMembers(database.Members))
		}
	}
	t.row("Programs:", health(status.Processes))
	if status.Problem != "" {
		t.row("Problem:", status.Problem)
	}
	for _, warning := range status.Warnings {
		t.row("Warning:", warning)
	}
	t.row()
	t.row("NODE", "ROLE", "STATE", "ADDRESS", "CPUS", "MEMORY", "CERTIFICATES UNTIL", "PROGRAMS")
	for _, node := range status.Nodes {
		t.row(node.Name, string(node.Role), string(node.State), node.Address.String(),
			sizeOf(node.CPUs), sizeOf(node.Memory), dayOf(node.CertificatesExpire), health(node.Processes))
	}
}

// machinesRoom names the machine that has the least.
func machinesRoom(nodes []cluster.NodeStatus) string {
	machines := slices.DeleteFunc(slices.Clone(nodes), func(node cluster.NodeStatus) bool { return node.DiskFreeBytes == 0 })
	if len(machines) == 0 {
		return ""
	}
	fullest := slices.MinFunc(machines, func(a, b cluster.NodeStatus) int { return cmp.Compare(a.DiskFreeBytes, b.DiskFreeBytes) })
	return fmt.Sprintf(" here, and %s on the fullest machine, %s", units.BytesSize(float64(fullest.DiskFreeBytes)), fullest.Name)
}

// health names the programs that are down or have crashed.
func health(processes []process.Status) string {
	if len(processes) == 0 {
		return "-"
	}
	var notes []string
	for _, program := range processes {
		if program.PID == 0 {
			notes = append(notes, fmt.Sprintf("%s is down (%s)", program.Name, cmp.Or(program.LastExit, "starting")))
		} else if program.Restarts > 0 {
			notes = append(notes, fmt.Sprintf("%s restarted %dx", program.Name, program.Restarts))
		}
	}
	return cmp.Or(strings.Join(notes, ", "), "ok")
}

func sizeOf(quantity *resource.Quantity) string {
	if quantity == nil {
		return "host"
	}
	return quantity.String()
}

func dayOf(moment time.Time) string {
	if moment.IsZero() {
		return "-"
	}
	return moment.Local().Format(time.DateOnly)
}

func ageOf(moment time.Time) string {
	if moment.IsZero() {
		return "-"
	}
	return duration.HumanDuration(time.Since(moment))
}

func describeMembers(members []agentapi.Member) string {
	var described []string
	for _, member := range members {
		var note string
		switch {
		case !member.Healthy:
			note = " (not answering)"
		case member.Learner:
			note = " (joining)"
		case member.Leader:
			note = " (leader)"
		}
		described = append(described, member.Name+note)
	}
	return strings.Join(described, ", ")
}
