package agent

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/component"
	"raftup.dev/raftup/internal/identity"
	imagenode "raftup.dev/raftup/internal/image/node"
	"raftup.dev/raftup/internal/nodefs"
	"raftup.dev/raftup/internal/service"
	"raftup.dev/raftup/internal/spec"
)

// components lists the node's programs, each with what it waits for. They would
// all cope with an early start, but with backoffs that cost seconds.
func (a *agent) components() []service.Service {
	node := a.node
	services := []service.Service{
		keepRunning(nodefs.Containerd, a.containerd),
		keepRunning(nodefs.Kubelet, func() (component.Program, error) { return node.Kubelet(a.host) },
			socketAnswers(nodefs.ContainerdSocket), a.apiReady),
	}
	if !node.NoProxy {
		services = append(services, keepRunning(nodefs.Proxy, func() (component.Program, error) { return node.Proxy(a.host) },
			programRuns(nodefs.Kubelet), a.registered))
	}
	if node.Role == spec.ControlPlane {
		services = append(services,
			keepRunning(nodefs.Etcd, node.Etcd),
			keepRunning(nodefs.APIServer, node.APIServer, socketAnswers(component.EtcdSocket)),
			keepRunning(nodefs.ControllerManager, node.ControllerManager, a.apiReady),
			keepRunning(nodefs.Scheduler, node.Scheduler, a.apiReady),
		)
	}
	return services
}

func (a *agent) containerd() (component.Program, error) {
	program, err := a.node.Containerd(a.host)
	return program, errors.Join(err, imagenode.WriteHosts(a.imageConfig()))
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

func programRuns(name string) service.Condition {
	return func(context.Context) bool { return nodefs.Self.Program(name).Running() }
}

func socketAnswers(path string) service.Condition {
	return func(ctx context.Context) bool {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		if err == nil {
			conn.Close()
		}
		return err == nil
	}
}

func (a *agent) apiReady(ctx context.Context) bool {
	return a.ask(ctx, func(ctx context.Context, api corev1client.CoreV1Interface) bool {
		return api.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil
	})
}

func (a *agent) registered(ctx context.Context) bool {
	return a.ask(ctx, func(ctx context.Context, api corev1client.CoreV1Interface) bool {
		node, err := api.Nodes().Get(ctx, a.node.Name, metav1.GetOptions{})
		return err == nil && len(node.Status.Addresses) > 0
	})
}

// ask puts a question to the API server as kube-proxy, whose role exists as soon as the server is ready.
func (a *agent) ask(ctx context.Context, question func(context.Context, corev1client.CoreV1Interface) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	api, err := corev1client.NewForConfig(a.node.REST(identity.ForProxy))
	return err == nil && question(ctx, api)
}
