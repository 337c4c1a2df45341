package addon

import (
	"k8s.io/apimachinery/pkg/runtime"

	"raftup.dev/raftup/internal/monitor/kube"
	"raftup.dev/raftup/internal/state/spec"
)

// MonitorUser is who the keeper is when it records a cluster's history.
const MonitorUser = "raftup:monitor"

func monitor(*spec.Cluster) ([]runtime.Object, error) {
	return grant(MonitorUser, userSubject(MonitorUser), kube.Rules()...), nil
}
