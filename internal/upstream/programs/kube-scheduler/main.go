// Package scheduler links kube-scheduler.
package scheduler

import (
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"raftup.dev/raftup/internal/upstream/kubemain"
)

// Main runs the program, and returns its exit code.
func Main() int { return kubemain.Run(app.NewSchedulerCommand()) }
