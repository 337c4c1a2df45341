package target

import (
	"errors"
	"time"

	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/protocol/machineapi"
	clusterrecord "raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Introduce gives root on a control plane no more than it could make itself.
func Introduce() (introduction machineapi.Introduction, err error) {
	if err := requireEnrolled(); err != nil {
		return introduction, err
	}
	node, err := nodeconfig.LoadUnchecked(nodefs.ConfigFile)
	if err != nil {
		return introduction, err
	} else if node.Role != spec.ControlPlane {
		return introduction, errors.New("it is a worker: name one of the cluster's control planes")
	}
	if introduction.Record, err = clusterrecord.Load(component.Authority); err != nil {
		return introduction, err
	} else if !introduction.Record.Description.Detached {
		return introduction, errors.New("its cluster is managed from the computer that made it: run `raftup detach` there first")
	}
	introduction.Node = node.Name
	introduction.Admin, err = component.Authority.AdminEntry(introduction.Record.Cluster(), time.Now())
	return introduction, err
}
