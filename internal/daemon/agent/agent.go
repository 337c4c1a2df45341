// Package agent turns the sandbox or machine that it runs in into a node.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/changeover"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/database"
	"raftup.dev/raftup/internal/daemon/depot"
	"raftup.dev/raftup/internal/daemon/diskguard"
	"raftup.dev/raftup/internal/daemon/dra"
	"raftup.dev/raftup/internal/daemon/podstop"
	"raftup.dev/raftup/internal/linux/doze"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/linux/systemd"
	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume/local"
)

type agent struct {
	node component.Node
	// latest differs from node only in what changes without a restart.
	latest atomic.Pointer[nodeconfig.Config]
	host   machine.Facts
	// record is read only on a control plane.
	record record.Copy
	member *database.Member
	// uplink is nil in a sandbox.
	uplink *uplink
	// replica is nil but on a control plane that is a machine.
	replica          *depot.Replica
	imagesChecked    atomic.Bool
	volumes          atomic.Pointer[local.Volumes]
	containerdStarts chan struct{}
	devices          dra.Driver
	convergence      convergence
	// asked is as changeover.Asked returned it when the agent started.
	asked string
}

// Run runs the node. When ctx ends, the components and pods run on, for the
// next agent to adopt. Only sandbox.PowerOff stops the pods.
func Run(ctx context.Context) error {
	powerOff, stop := signal.NotifyContext(context.Background(), sandbox.PowerOff)
	defer stop()
	defer systemd.FeedWatchdog()()
	doze.WhenIdle()
	asked := changeover.Asked()
	node, err := component.Self()
	if err != nil {
		return fmt.Errorf("read the node's configuration: %w", err)
	}
	host, err := machine.Inspect()
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(nodefs.RunDir, 0o711), os.MkdirAll(nodefs.PrivateRunDir, 0o700)); err != nil {
		return err
	}
	if node.Kind == nodeconfig.Sandbox {
		if err := linkContainerd(); err != nil {
			return err
		}
	}
	if err := raiseFileLimit(); err != nil {
		return fmt.Errorf("raise the limit on open files: %w", err)
	}
	a := &agent{node: node, host: host, asked: asked, record: record.Copy{Dir: component.Authority}, containerdStarts: make(chan struct{}, 1)}
	a.latest.Store(&node.Config)
	founded, err := database.TakeUpFounded(ctx, node.Epoch)
	if err != nil {
		return fmt.Errorf("take up etcd's new data: %w", err)
	}
	a.member = a.newMember()
	// A sandbox is told the epoch when it boots.
	a.member.MayBeBehind = node.Kind == nodeconfig.Machine && !founded
	if node.Kind == nodeconfig.Machine {
		if a.uplink, err = connect(ctx, node); err != nil {
			return fmt.Errorf("connect to the cluster: %w", err)
		}
		if node.Role == spec.ControlPlane {
			a.replica = a.newReplica()
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	stopWatching := context.AfterFunc(powerOff, func() {
		// The services stay up until then, since ending pods still need their runtime and the API.
		defer cancel()
		defer sandbox.ProlongShutdown()()
		ended <- podstop.End(context.WithoutCancel(ctx))
	})
	service.Run(ctx, a.services()...)
	if stopWatching() {
		return nil
	}
	return <-ended
}

func (a *agent) services() []service.Service {
	var logs []process.Record
	for _, name := range nodefs.Programs {
		logs = append(logs, nodefs.Self.Program(name))
	}
	services := append(a.components(),
		service.RotateLogs(logs...),
		service.Every(5*time.Second, "certificates", a.renewCertificates),
		service.Service{Name: "outdated programs", Run: a.settle},
		service.Service{Name: "agent API", Run: a.serveAPI},
		service.Service{Name: "images", Run: service.After(a.syncImages, certified, socketAnswers(nodefs.ContainerdSocket))},
		service.Service{Name: "image seals", Run: service.After(a.sealImages, a.checkedImages)},
		service.Service{Name: "stray containers", Run: a.endStrays},
		service.Service{Name: "volumes", Run: service.After(a.serveVolumes, certified)},
		service.Service{Name: "vitals", Run: service.After(a.reportVitals, certified)},
	)
	if a.node.Software.OffersDevices() {
		services = append(services, service.Service{Name: "devices", Run: service.After(a.offerDevices, programRuns(nodefs.Kubelet))})
	}
	if a.node.Kind == nodeconfig.Sandbox {
		services = append(services, service.Service{Name: "disk guard", Run: a.guardDisk})
	}
	if a.node.Policies {
		services = append(services, service.Service{Name: "network policies", Run: service.After(a.enforcePolicies, programRuns(nodefs.Kubelet))})
	}
	if a.uplink != nil {
		services = append(services,
			service.Service{Name: "programs", Run: service.After(func(ctx context.Context) error { return a.fetch(ctx, a.node.Software) }, certified)},
			service.Every(registrationInterval, "registration", a.keepRegistered),
			service.Every(5*time.Second, "resolvers", a.keepResolvers),
			service.Service{Name: "firewall", Run: a.uplink.keepFirewall},
			service.Service{Name: "declared ports", Run: service.After(a.uplink.followPorts, certified)})
	}
	if a.node.Role == spec.ControlPlane {
		services = append(services, service.Service{Name: "join endpoint", Run: a.serveJoin}, service.Service{Name: "database", Run: database.Maintain})
	}
	if a.node.Role == spec.ControlPlane {
		services = append(services, service.Service{Name: "leader", Run: a.lead})
	}
	if a.node.Role == spec.ControlPlane && a.node.Replicated {
		services = append(services, service.Service{Name: "lookout", Run: a.lookOut})
	}
	if a.node.Role == spec.ControlPlane && a.uplink != nil {
		services = slices.Concat(services, a.stewardServices(), a.depotServices())
		services = append(services, service.Service{Name: "floating addresses", Run: a.float}, service.Service{Name: "monitor", Run: a.recordHistory})
	}
	if a.node.Role == spec.ControlPlane && !a.node.NoProxy && a.uplink == nil {
		services = append(services, service.Service{Name: "unserved Services", Run: func(ctx context.Context) error {
			return firewall.RefuseUnservedServices(ctx, a.node.Network.Services)
		}})
	}
	return append(services, a.replicationServices()...)
}

// linkContainerd leads raftup's own programs to a sandbox's containerd, which listens where DaemonSets look for it.
func linkContainerd() error {
	if err := os.Symlink(nodefs.UsualContainerdSocket, nodefs.ContainerdSocket); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// raiseFileLimit gives pods the same limit on open files whichever shell started the node.
func raiseFileLimit() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	most := min(limit.Max, 1<<20)
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: most, Max: most})
}

func (a *agent) guardDisk(ctx context.Context) error {
	api, err := corev1client.NewForConfig(a.node.REST(identity.ForKubelet))
	if err != nil {
		return err
	}
	return diskguard.Run(ctx, api, a.node.Name)
}

func (a *agent) offerDevices(ctx context.Context) error {
	api, err := kubernetes.NewForConfig(a.node.REST(identity.ForKubelet))
	if err != nil {
		return err
	}
	return a.devices.Run(ctx, api, a.node.Name)
}
