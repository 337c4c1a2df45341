// Package cluster holds the workflows that make, change and remove clusters.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// Cluster is a cluster that this process has locked, in order to change it.
type Cluster struct {
	Folder home.Cluster
	Spec   *spec.Cluster
	report *progress.Reporter
	unlock func()
}

// Open locks a cluster that was created completely, and is not paused. The caller closes it.
func Open(ctx context.Context, folder home.Cluster, report *progress.Reporter) (*Cluster, error) {
	c, err := OpenEvenPaused(ctx, folder, report)
	if err != nil {
		return nil, err
	} else if err := folder.RefusePaused(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// OpenEvenPaused is Open for Start, Stop, Pause and Resume.
func OpenEvenPaused(ctx context.Context, folder home.Cluster, report *progress.Reporter) (*Cluster, error) {
	c, err := lock(ctx, folder, report)
	if err != nil {
		return nil, err
	}
	if c.Spec, err = folder.Load(); err == nil && !c.Spec.Complete {
		err = fmt.Errorf("cluster %[1]q was not created or deleted completely: remove it with `raftup delete --name %[1]s`", folder.Name)
	}
	if err == nil && c.Spec.Detached {
		err = c.refresh(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func lock(ctx context.Context, folder home.Cluster, report *progress.Reporter) (*Cluster, error) {
	unlock, err := folder.Lock(ctx)
	if err != nil {
		return nil, err
	}
	return &Cluster{Folder: folder, report: report, unlock: unlock}, nil
}

// Close lets other commands change the cluster.
func (c *Cluster) Close() { c.unlock() }

// Running reports whether the cluster's init runs, or it needs none.
func (c *Cluster) Running() bool {
	return c.Spec != nil && c.Spec.Detached || c.Folder.Init().Running()
}

// update has the keeper make a changed description true, or stores it if the
// cluster is stopped. If that fails, the earlier description holds again.
func (c *Cluster) update(ctx context.Context, change func(*spec.Cluster) error) error {
	wanted, err := c.Spec.Copy()
	if err != nil {
		return err
	}
	if err := change(wanted); err != nil {
		return err
	}
	if err := c.apply(ctx, c.Spec, wanted); isConflict(err) {
		return err // Nothing was stored, and undoing would hit the other computer's change.
	} else if err != nil {
		// Undoing goes on after Ctrl-C, and without the keeper. Its own failure would only repeat the first.
		ctx, cancel := patience.Afterwards(ctx)
		defer cancel()
		if c.apply(ctx, wanted, c.Spec) != nil {
			_ = c.Folder.Save(c.Spec)
		}
		return err
	}
	c.Spec = wanted
	return nil
}

func isConflict(err error) bool {
	refusal, refused := errors.AsType[*rpc.Error](err)
	return refused && refusal.Status == http.StatusConflict
}

// apply fills in the addresses of new machines.
func (c *Cluster) apply(ctx context.Context, before, wanted *spec.Cluster) error {
	if !c.Running() {
		return c.Folder.Save(wanted)
	} else if before.Detached {
		return c.applyRemotely(ctx, before, keeperapi.ChangeBetween(before, wanted))
	}
	return c.applyAt(ctx, keeperapi.Connect(c.Folder), keeperapi.ChangeBetween(before, wanted))
}

func (c *Cluster) applyAt(ctx context.Context, steward rpc.Peer, change keeperapi.Change) error {
	applied, err := callPatiently(ctx, c, steward, keeperapi.Apply, change)
	for _, placed := range applied.Put {
		if machine := change.Cluster.Machine(placed.Name); machine != nil {
			machine.Address, machine.PodRange = placed.Address, placed.PodRange
		}
	}
	return err
}

func order[Request any](ctx context.Context, c *Cluster, method rpc.Method[Request, rpc.Nothing], request Request) error {
	_, err := callPatiently(ctx, c, keeperapi.Connect(c.Folder), method, request)
	return err
}

// callPatiently rides out a restart of the keeper, but not a refusal.
func callPatiently[Request, Reply any](ctx context.Context, c *Cluster, peer rpc.Peer, method rpc.Method[Request, Reply], request Request) (reply Reply, err error) {
	who := "the keeper"
	if c.Spec.Detached {
		who = "a control plane"
	}
	err = c.await(ctx, who, c.Folder.Keeper(), func(ctx context.Context) (err error) {
		reply, err = method.Call(ctx, peer, request)
		if _, refused := errors.AsType[*rpc.Error](err); refused {
			return final{err}
		}
		return err
	})
	return reply, err
}

// restConfig reaches a cluster's API as its administrator.
func restConfig(folder home.Cluster) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", folder.Kubeconfig())
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	return config, nil
}

// APIClient calls a cluster's API as its administrator.
func APIClient(folder home.Cluster) (kubernetes.Interface, error) {
	config, err := restConfig(folder)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}
