package apiserver

import (
	"context"
	"errors"
	"net"

	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/version"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"raftup.dev/raftup/internal/state/nodefs"
)

// runQuickly is app.Run with a door for early requests, and without the wait for the two hooks that sleep.
func runQuickly(ctx context.Context, completed options.CompletedOptions) (err error) {
	klog.Infof("Version: %+v", version.Get())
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
	door, outer := newDoor(), config.Aggregator.GenericConfig
	outer.BuildHandlerChainFunc = door.around(outer.BuildHandlerChainFunc)
	outer.AddPostStartHookOrDie("raftup/early-requests", door.openWhenReady)
	addHooks := takeOverDefaults(ctx, config.KubeAPIs.ControlPlane.Generic)

	whole, err := config.Complete()
	if err != nil {
		return err
	}
	chain, err := app.CreateServerChain(whole)
	if err != nil {
		return err
	} else if err := errors.Join(addHooks(chain.GenericAPIServer), listener.listen()); err != nil {
		return err
	}
	prepared, err := chain.PrepareRun()
	if err != nil {
		return err
	}
	return prepared.Run(ctx)
}
