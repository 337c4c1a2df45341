package keeper

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/state/spec"
)

// apiPatience is how long one question to a starting API server may take.
const apiPatience = 10 * time.Second

// addonsInstalled takes a damaged record for a yes, since installing them again would undo users' edits.
func (k *keeper) addonsInstalled(context.Context) bool {
	release, err := k.folder.AddonsRelease()
	return release == k.cluster().Release || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// installAddons does so once for each release that a cluster runs, so that users' later edits stay.
func (k *keeper) installAddons(ctx context.Context) error {
	if k.addonsInstalled(ctx) {
		return nil
	}
	// No role is bound yet, so only this group can do anything.
	api, err := k.restConfig("raftup:installer", user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(api)
	if err != nil {
		return err
	}
	applier, err := apply.New(api)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := awaitSystemNamespace(ctx, client); err != nil {
		return err
	}
	_, err = os.Stat(k.folder.AddonsFile())
	isNew := err != nil
	// An update waits, since it could not tell a server that is not ready from a policy that refuses it.
	// The shortcuts hold for the built-in Kubernetes alone.
	early := isNew && k.cluster().KubernetesBuild == "" && time.Since(began) < apistate.SlowStart
	if !early {
		if _, err := k.awaitAPI(ctx, "raftup:installer", user.SystemPrivilegedGroup); err != nil {
			return err
		}
	}
	certificate, err := addon.MetricsCertificate(ctx, client)
	if err != nil {
		return err
	}
	sets, err := addon.All(k.cluster(), certificate)
	if err != nil {
		return err
	}
	if isNew {
		err = k.createAddons(ctx, client, applier, sets, early)
	} else {
		err = updateAddons(ctx, applier, sets)
	}
	if err != nil {
		return err
	}
	return k.folder.SaveAddonsRelease(k.cluster().Release)
}

// createAddons also does some of upstream's work, if it is early enough to save time.
func (k *keeper) createAddons(ctx context.Context, client kubernetes.Interface, applier *apply.Applier, sets []addon.Set, early bool) error {
	cluster := k.cluster()
	var group errgroup.Group
	if early {
		group.Go(func() error { return shortcut(addon.Prefill(ctx, client, cluster.Kubernetes)) })
	}
	for _, set := range sets {
		group.Go(func() error {
			if err := applier.Apply(ctx, set.Objects...); err != nil || !early || set.Name != string(spec.CoreDNS) {
				return err
			}
			return shortcut(addon.StartDNS(ctx, client, cluster.ControlPlane().Name, k.authority.PEM()))
		})
	}
	return group.Wait()
}

func updateAddons(ctx context.Context, applier *apply.Applier, sets []addon.Set) error {
	var group errgroup.Group
	for _, set := range sets {
		group.Go(func() error { return set.Update(ctx, applier) })
	}
	return group.Wait()
}

// shortcut only logs the failure of work that upstream's programs will do anyway.
func shortcut(err error) error {
	if err != nil {
		slog.Warn("the start takes a little longer", "error", err)
	}
	return nil
}

// awaitSystemNamespace returns a second before the API server goes on to get ready.
func awaitSystemNamespace(ctx context.Context, client kubernetes.Interface) error {
	return awaitAnswer(ctx, func(ctx context.Context) error {
		_, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		return err
	})
}

// awaitAnswer repeats a question to a starting API server until it succeeds.
func awaitAnswer(ctx context.Context, ask func(context.Context) error) error {
	return service.Await(ctx, func(ctx context.Context) bool {
		ctx, cancel := context.WithTimeout(ctx, apiPatience)
		defer cancel()
		return ask(ctx) == nil
	})
}

// afterAddons delays a service until the roles and kinds that it needs exist.
func (k *keeper) afterAddons(run func(context.Context) error) func(context.Context) error {
	return service.After(run, k.addonsInstalled)
}

// awaitAPI is restConfig, once the API server is ready.
func (k *keeper) awaitAPI(ctx context.Context, user string, groups ...string) (*rest.Config, error) {
	api, err := k.restConfig(user, groups...)
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfig(api)
	if err != nil {
		return nil, err
	}
	return api, awaitAnswer(ctx, func(ctx context.Context) error { return apistate.Ready(ctx, client.RESTClient()) })
}
