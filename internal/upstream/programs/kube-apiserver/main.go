// Package apiserver links kube-apiserver.
package apiserver

import (
	_ "time/tzdata" // CronJob time zones

	"k8s.io/kubernetes/cmd/kube-apiserver/app"

	"raftup.dev/raftup/internal/upstream/kubemain"
)

// Main runs the program, and returns its exit code.
func Main() int { return kubemain.Run(app.NewAPIServerCommand()) }
