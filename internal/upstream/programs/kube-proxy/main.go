// Package proxy links kube-proxy.
package proxy

import (
	"k8s.io/kubernetes/cmd/kube-proxy/app"

	"raftup.dev/raftup/internal/upstream/kubemain"
)

// Main runs the program, and returns its exit code.
func Main() int { return kubemain.Run(app.NewProxyCommand()) }
