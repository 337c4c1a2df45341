package enroll

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/enroll/openssh"
)

// Introduce asks a control plane over SSH for what this computer needs in order to manage its cluster.
func Introduce(ctx context.Context, client *openssh.Client, to spec.SSH) (introduction machineapi.Introduction, err error) {
	if err := openssh.ValidateDestination(to.Destination); err != nil {
		return introduction, err
	}
	s, err := logIn(ctx, client, to)
	if err != nil {
		return introduction, err
	}
	defer s.close()
	// Not a call in a session, which only one release can hold with another.
	script, err := s.conn.Start(ctx, fmt.Sprintf("[ -x %[1]s ] || { echo 'it is not enrolled: name a control plane' >&2; exit 1; }; exec %[1]s machine %s",
		nodefs.Executable, machineapi.IntroduceCommand))
	if err != nil {
		return introduction, err
	}
	s.script = script
	if err := json.NewDecoder(io.LimitReader(script.Output, rpc.MaxMessageSize)).Decode(&introduction); err != nil {
		return introduction, script.Failure(err)
	} else if cluster := introduction.Record.Cluster(); cluster.Machine(introduction.Node) == nil || len(cluster.ControlPlaneMachines()) == 0 || spec.ValidateName(cluster.Name) != nil {
		return introduction, errors.New("it is no longer a part of its cluster: name another control plane")
	}
	return introduction, nil
}
