package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/api/v1alpha1"
	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/image/cache"
	imagestore "raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/state/vitals"
	"raftup.dev/raftup/internal/volume"
	volumestore "raftup.dev/raftup/internal/volume/store"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/enroll"
	"raftup.dev/raftup/internal/workflow/images"
	"raftup.dev/raftup/test/released"
)

func TestReleasedCommands(t *testing.T) { released.Lines(t, "commands", spellings(NewCommand())) }

// spellings includes the hidden commands, which units call.
func spellings(cmd *cobra.Command) (lines []string) {
	path := cmd.CommandPath()
	for _, name := range append([]string{cmd.Name()}, cmd.Aliases...) {
		lines = append(lines, strings.TrimSuffix(path, cmd.Name())+name)
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		lines = append(lines, path+" --"+flag.Name+" "+flag.Value.Type())
		if flag.Shorthand != "" {
			lines = append(lines, path+" -"+flag.Shorthand+" is --"+flag.Name)
		}
	})
	for _, child := range cmd.Commands() {
		lines = append(lines, spellings(child)...)
	}
	return lines
}

func TestReleasedOutput(t *testing.T) {
	released.Lines(t, "output", slices.Concat(
		released.Fields[[]checkup.Finding]("doctor"),
		released.Fields[cluster.Created]("create"),
		released.Fields[[]cluster.NodeMount]("mount-list"),
		released.Fields[[]agentapi.Container]("node-ps"),
		released.Fields[[]enroll.Result]("enroll"),
		released.Fields[[]images.Loaded]("image-list"),
		released.Fields[cache.Pruned]("image-prune"),
		released.Fields[[]cluster.Summary]("list"),
		released.Fields[row.Payload]("monitor"),
		released.Fields[[]spec.Port]("port-list"),
		released.Fields[[]snapshot.Summary]("snapshot-list"),
		released.Fields[[]cluster.Spare]("spare-list"),
		released.Fields[cluster.Status]("status"),
		released.Fields[[]identity.User]("user-list"),
		released.Fields[release.Versions]("version"),
		released.Fields[why.Answer]("why"),
	))
}

func TestReleasedAPI(t *testing.T) {
	released.Lines(t, "api", slices.Concat(
		released.Fields[v1.Host]("v1/Host"),
		released.Fields[v1.HostVolume]("v1/HostVolume"),
		released.Fields[v1alpha1.HostVolume]("v1alpha1/HostVolume"),
	))
}

// A field that is renamed would be read as empty, with no error.
func TestReleasedFormats(t *testing.T) {
	released.Lines(t, "formats", slices.Concat(
		released.Fields[spec.Cluster]("cluster"),
		// Format 1 had the machines in the description.
		released.Fields[struct {
			Machines []spec.Machine `json:"machines"`
		}]("cluster"),
		released.Fields[home.Hosts]("hosts"),
		released.Fields[identity.Users]("users"),
		released.Fields[backup.Manifest]("backup"),
		released.Fields[nodeconfig.Config]("node"),
		released.Fields[etcddir.Note]("etcd"),
		released.Fields[revocation.List]("revoked"),
		released.Fields[imagestore.Catalog]("images"),
		released.Fields[snapshot.Manifest]("snapshot"),
		released.Fields[[]spec.Peer]("site"),
		released.Fields[volumestore.Record]("volume"),
		released.Fields[volume.Report]("volume-report"),
		released.Fields[vitals.Report]("vitals"),
		released.Fields[state.Pod]("history-pod"),
		released.Fields[state.Node]("history-node"),
		released.Fields[state.Volume]("history-volume"),
		released.Fields[state.Event]("history-event"),
		released.Fields[state.Job]("history-job"),
		released.Fields[state.SlurmNode]("history-slurm-node"),
	))
}
