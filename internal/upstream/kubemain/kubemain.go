// Package kubemain holds what the main functions of Kubernetes' daemons have in common.
package kubemain

import (
	"github.com/spf13/cobra"
	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // the build info metric

	"raftup.dev/raftup/internal/linux/doze"
)

// Run runs a daemon's command, and returns its exit code.
func Run(command *cobra.Command) int {
	doze.WhenIdle()
	return cli.Run(command)
}
