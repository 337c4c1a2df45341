package agent

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/database"
	"raftup.dev/raftup/internal/daemon/podstop"
	imagenode "raftup.dev/raftup/internal/image/node"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// components lists the node's programs, each with what it waits for. They would
// all cope with an early start, but with backoffs that cost seconds.
func (a *agent) components() []service.Service {
	node := a.node
	services := []service.Service{
		keepRunning(nodefs.Containerd, a.containerd),
		keepRunning(nodefs.Kubelet, func() (component.Program, error) { return node.Kubelet(a.host) },
			a.checkedImages, socketAnswers(nodefs.ContainerdSocket), a.apiServesKubelets()),
	}
	if !node.NoProxy {
		services = append(services, keepRunning(nodefs.Proxy, func() (component.Program, error) { return node.Proxy(a.host) },
			programRuns(nodefs.Kubelet), a.apiWasReady(), a.registered()))
	}
	if node.Role == spec.ControlPlane {
		services = append(services,
			keepRunning(nodefs.Etcd, a.etcd),
			// It makes an RSA key before it calls etcd, which listens by then.
			keepRunning(nodefs.APIServer, node.APIServer),
			keepRunning(nodefs.ControllerManager, node.ControllerManager, a.apiReady()),
			keepRunning(nodefs.Scheduler, node.Scheduler, a.apiWasReady()),
		)
	}
	return services
}

func (a *agent) containerd() (component.Program, error) {
	select {
	case a.containerdStarts <- struct{}{}:
	default:
	}
	program, err := a.node.Containerd(a.host)
	return program, errors.Join(err, imagenode.WriteHosts(a.imageConfig()))
}

// endStrays works on the containerd that the agent finds, and on each that it starts.
func (a *agent) endStrays(ctx context.Context) error {
	answers := socketAnswers(nodefs.ContainerdSocket)
	for service.Await(ctx, func(ctx context.Context) bool { return answers(ctx) && podstop.EndStrays(ctx) == nil }) == nil {
		select {
		case <-a.containerdStarts:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (a *agent) etcd() (component.Program, error) {
	program, err := a.node.Etcd()
	program.Args = database.WithHeadroom(program.Args)
	return program, err
}

func keepRunning(name string, describe func() (component.Program, error), conditions ...service.Condition) service.Service {
	return service.Service{Name: name, Run: service.After(func(ctx context.Context) error {
		record := nodefs.Self.Program(name)
		record.Supervise(ctx, func() (*exec.Cmd, error) {
			program, err := describe()
			if err != nil {
				return nil, err
			}
			if err := writeFiles(program.Files); err != nil {
				return nil, err
			}
			cmd := exec.Command(filepath.Join(nodefs.BinDir, name), program.Args...)
			return cmd, record.Start(cmd)
		})
		return nil
	}, conditions...)}
}

func writeFiles(files []component.File) error {
	for _, file := range files {
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file.Path, file.Content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
