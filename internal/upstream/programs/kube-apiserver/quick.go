package apiserver

import (
	"context"
	"net"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	rbacrest "k8s.io/kubernetes/pkg/registry/rbac/rest"
	schedulingrest "k8s.io/kubernetes/pkg/registry/scheduling/rest"

	"raftup.dev/raftup/internal/state/nodefs"
)

// runQuickly is app.Run without the wait for two hooks, which sleep for a second before they store the default roles and priority classes.
func runQuickly(ctx context.Context, completed options.CompletedOptions) (err error) {
	if completed.InformerName, err = cache.NewInformerName(nodefs.APIServer); err != nil {
		return err
	}
	serving := completed.SecureServing
	listener := &lateListener{address: &net.TCPAddr{IP: serving.BindAddress, Port: serving.BindPort}}
	serving.Listener = listener
	config, err := app.NewConfig(completed)
	if err != nil {
		return err
	}
	door := newDoor()
	outer := config.Aggregator.GenericConfig
	outer.BuildHandlerChainFunc = door.around(outer.BuildHandlerChainFunc)
	outer.AddPostStartHookOrDie("raftup/early-requests", door.openWhenReady)
	if generic := config.KubeAPIs.ControlPlane.Generic; hasBothHooks(generic) {
		generic.DisabledPostStartHooks.Insert(rbacrest.PostStartHookName, schedulingrest.PostStartHookName)
		// The server is built on one core, so this takes no time from it.
		seeded := make(chan seeding, 1)
		go func() { seeded <- seed(ctx, generic.RESTOptionsGetter) }()
		outer.AddPostStartHookOrDie("raftup/defaults", func(hook server.PostStartHookContext) error { return keepDefaults(hook, <-seeded) })
	}
	whole, err := config.Complete()
	if err != nil {
		return err
	}
	chain, err := app.CreateServerChain(whole)
	if err != nil {
		return err
	} else if err := listener.listen(); err != nil {
		return err
	}
	prepared, err := chain.PrepareRun()
	if err != nil {
		return err
	}
	return prepared.Run(ctx)
}

// hasBothHooks is false for a server that was told to do without RBAC or priority classes.
func hasBothHooks(config *server.Config) bool {
	serves := config.MergedResourceConfig.ResourceEnabled
	return !config.DisabledPostStartHooks.Has(rbacrest.PostStartHookName) &&
		serves(rbacv1.SchemeGroupVersion.WithResource("clusterroles")) && serves(schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"))
}

// keepDefaults runs upstream's hooks unless all that they store is new. The server's readiness waits for them only if the seeding has failed.
func keepDefaults(hook server.PostStartHookContext, seeded seeding) error {
	if seeded.err != nil {
		klog.ErrorS(seeded.err, "Cannot store the defaults beforehand, so the start takes a little longer")
		return runUpstreamHooks(hook)
	} else if !seeded.whole {
		go func() {
			// As upstream does, unless the server is ending anyway.
			if err := runUpstreamHooks(hook); err != nil && hook.Err() == nil {
				klog.Fatal(err)
			}
		}()
	}
	return nil
}

func runUpstreamHooks(hook server.PostStartHookContext) error {
	var group errgroup.Group
	for _, provider := range []server.PostStartHookProvider{rbacrest.RESTStorageProvider{}, schedulingrest.RESTStorageProvider{}} {
		group.Go(func() error {
			_, run, err := provider.PostStartHook()
			if err != nil {
				return err
			}
			return run(hook)
		})
	}
	return group.Wait()
}
