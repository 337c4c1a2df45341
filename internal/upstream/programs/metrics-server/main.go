// Package metricsserver links metrics-server.
package metricsserver

import (
	"k8s.io/apiserver/pkg/server"
	"sigs.k8s.io/metrics-server/cmd/metrics-server/app"

	"raftup.dev/raftup/internal/upstream/kubemain"
)

// Main runs the program, and returns its exit code.
func Main() int { return kubemain.Run(app.NewMetricsServerCommand(server.SetupSignalHandler())) }
