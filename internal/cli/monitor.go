package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/monitor"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/kube"
	"raftup.dev/raftup/internal/monitor/metrics"
	"raftup.dev/raftup/internal/monitor/sink"
	"raftup.dev/raftup/internal/monitor/slurm"
)

// monitorFlags holds the flags that do not go straight into the monitor's configuration.
type monitorFlags struct {
	config             monitor.Config
	mapping            kube.Mapping
	access             monitorAccess
	sinks, sinkOptions []string
	nodeRules          []string
	timezone, logLevel string
	historyBytes       int
	slurmTimeout       time.Duration
	dryRun             bool
	noHistory, noSlurm bool
}

func newMonitorCommand(app *app) *cobra.Command {
	flags := &monitorFlags{config: monitor.Defaults(), mapping: kube.DefaultMapping(), slurmTimeout: monitor.DefaultSlurmTimeout}
	cmd := &cobra.Command{
		Use:   "monitor",
		Short: "Record pods, node conditions and Slurm jobs",
		Long: `Watches any Kubernetes cluster, and Slurm if its commands are on the PATH.
It writes rows to sinks, and changes to a history that "raftup why" and
"raftup dashboard" read. It changes nothing.`,
		Example: `  raftup monitor --once
  raftup monitor --kubeconfig prod.yaml --sink file --sink-opt file_path=rows.csv
  raftup monitor --sink prometheus --sink otlp --sink-opt otel_endpoint=http://localhost:4318`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.resolve(cmd, app); err != nil {
				return err
			}
			return monitor.Run(cmd.Context(), flags.config)
		},
	}
	flags.register(cmd)
	cmd.AddCommand(newMonitorAlertsCommand())
	return cmd
}

func newMonitorAlertsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "alerts",
		Short: "Print Prometheus' alert rules for the monitor's metrics",
		Long: `Prints a file for the rule_files of a Prometheus that scrapes
"raftup monitor --sink prometheus". It needs no cluster.`,
		Example: `  raftup monitor alerts > raftup-alerts.yaml`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), metrics.Alerts)
			return err
		},
	}
}

func (f *monitorFlags) register(cmd *cobra.Command) {
	set, config := cmd.Flags(), &f.config
	f.historyBytes = int(config.Retention.MaxBytes)
	set.StringVar(&f.access.kubeconfig, "kubeconfig", "", "watch the cluster in this file, not the one that --name names")
	set.StringVar(&f.access.context, "context", "", "watch the cluster of this kubeconfig context")
	set.StringVar(&config.Labels.Cluster, "cluster", "", "the cluster's name in rows and in the history (default: inferred)")
	set.StringVar(&config.Scope.Namespace, "namespace", "", "watch only this namespace")
	set.StringVarP(&config.Scope.LabelSelector, "label-selector", "l", "", "watch only the pods that match")
	set.Var(durationValue{&config.Interval}, "interval", "time from one snapshot to the next")
	set.BoolVar(&config.Once, "once", false, "write one snapshot and exit")
	set.BoolVar(&f.dryRun, "dry-run", false, "write to stdout only: no other sink, and no history")
	set.StringSliceVar(&f.sinks, "sink", []string{"stdout"}, "where rows go: "+strings.Join(sink.Names, ", ")+" (repeatable)")
	set.StringArrayVar(&f.sinkOptions, "sink-opt", nil, "a sink's `KEY=VALUE`: file_path, format, max_size, max_files, otel_endpoint, otel_timeout, listen or buffer (repeatable)")
	set.IntVar(&config.Retries, "retries", config.Retries, "how often a failed write to a sink is repeated")
	set.Var(sizeValue{&config.ChunkBytes}, "chunk-size", "the most bytes in one write to a sink, or 0 for no limit")
	set.StringVar(&f.timezone, "timezone", "UTC", "the time zone of the ds field, such as America/Los_Angeles")
	set.BoolVar(&config.Labels.ByPartition, "heterogeneous-cluster-v1", false, "make derived_cluster CLUSTER.PARTITION where the partition is known")
	set.StringVar(&config.History, "history", "", "the history `FILE` (default $"+history.Variable+", or ~/.local/state/raftup/history/CLUSTER.db)")
	set.BoolVar(&f.noHistory, "no-history", false, "keep no history")
	set.Var(durationValue{&config.Retention.MaxAge}, "history-max-age", "forget changes older than this")
	set.Var(sizeValue{&f.historyBytes}, "history-max-size", "forget the oldest changes beyond this size")
	set.StringSliceVar(&f.mapping.JobKeys, "job-id-key", f.mapping.JobKeys, "a pod's annotation or label that holds its Slurm job's id (repeatable)")
	set.StringSliceVar(&f.mapping.NodeKeys, "node-name-key", f.mapping.NodeKeys, "a node's annotation or label that holds its name in Slurm (repeatable)")
	set.StringArrayVar(&f.nodeRules, "node-name-rule", nil, "`PATTERN=NAME` gives other nodes their name in Slurm, such as 'worker-(.*)=gpu${1}' (repeatable)")
	set.BoolVar(&f.noSlurm, "no-slurm", false, "do not run Slurm's commands")
	set.Var(durationValue{&config.SlurmInterval}, "slurm-interval", "time from one look at Slurm to the next")
	set.Var(durationValue{&f.slurmTimeout}, "slurm-timeout", "end a Slurm command that takes longer")
	set.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	cmd.MarkFlagsMutuallyExclusive("history", "no-history")
}

// resolve completes the configuration. Mistakes in flags come up before the cluster is looked for.
func (f *monitorFlags) resolve(cmd *cobra.Command, app *app) error {
	if err := cmp.Or(f.checkLimits(), f.resolveOutput(cmd), f.resolveSlurm()); err != nil {
		return err
	}
	config := &f.config
	api, inferredName, err := f.access.connect(cmd, app)
	if err != nil {
		return err
	}
	config.Labels.Cluster, config.Credentials = cmp.Or(config.Labels.Cluster, inferredName), api.TLSClientConfig
	if config.Server, err = monitor.ServerOf(api); err != nil {
		return err
	}
	if config.Kubernetes, err = kube.NewSource(api, config.Scope, f.mapping); err != nil {
		return err
	}
	// A single look would only get in the way of a monitor that runs beside it.
	if config.History == "" && !config.Once {
		if config.History = os.Getenv(history.Variable); config.History == "" {
			config.History, err = history.OfUser(config.Labels.Cluster)
		}
	}
	if f.noHistory || f.dryRun {
		config.History, err = "", nil
	}
	if err == nil {
		config.Log.Info("monitoring", "cluster", config.Labels.Cluster, "server", api.Host, "history", cmp.Or(config.History, "none"))
	}
	return err
}

func (f *monitorFlags) checkLimits() error {
	f.config.Retention.MaxBytes = int64(f.historyBytes)
	switch {
	case f.config.Retries < 0 || f.config.Retries > 1000:
		return errors.New("--retries must be from 0 to 1000")
	case f.config.Interval < time.Second || f.config.SlurmInterval < time.Second:
		return errors.New("--interval and --slurm-interval must be at least 1s")
	case f.historyBytes < 1e6:
		return errors.New("--history-max-size must be at least 1M")
	}
	return nil
}

func (f *monitorFlags) resolveOutput(cmd *cobra.Command) (err error) {
	config := &f.config
	var level slog.Level
	if level.UnmarshalText([]byte(strings.TrimSuffix(strings.ToLower(f.logLevel), "ing"))) != nil {
		return fmt.Errorf("--log-level %q: use debug, info, warn or error", f.logLevel)
	}
	config.Stdout, config.Log = cmd.OutOrStdout(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	if config.Labels.Zone, err = time.LoadLocation(f.timezone); err != nil {
		return fmt.Errorf("--timezone %q: use a name such as UTC or America/Los_Angeles", f.timezone)
	}
	if config.Sinks, err = sink.ParseConfig(f.sinks, f.sinkOptions); err != nil {
		return err
	}
	if f.dryRun {
		config.Sinks = sink.Config{Stdout: true, BufferBytes: config.Sinks.BufferBytes}
	}
	if config.Once && config.Sinks.Listen != "" {
		return errors.New("with --once, the prometheus sink would be gone before any scrape: leave one of them out")
	}
	return nil
}

func (f *monitorFlags) resolveSlurm() error {
	if f.config.Slurm = (slurm.Commands{Timeout: f.slurmTimeout}); f.noSlurm {
		f.config.Slurm = nil
	}
	for _, text := range f.nodeRules {
		rule, err := kube.ParseNodeRule(text)
		if err != nil {
			return err
		}
		f.mapping.NodeRules = append(f.mapping.NodeRules, rule)
	}
	return nil
}
