// Package controllermanager links kube-controller-manager.
package controllermanager

import (
	_ "time/tzdata" // CronJob time zones

	"k8s.io/kubernetes/cmd/kube-controller-manager/app"

	"raftup.dev/raftup/internal/upstream/kubemain"
)

// Main runs the program, and returns its exit code.
func Main() int { return kubemain.Run(app.NewControllerManagerCommand()) }
