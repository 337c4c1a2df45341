package apiserver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/version"
	"k8s.io/klog/v2"
	rbacrest "k8s.io/kubernetes/pkg/registry/rbac/rest"
	schedulingrest "k8s.io/kubernetes/pkg/registry/scheduling/rest"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
)

// stampFile names the version and arguments for which etcd has the defaults. Any other content only costs a second.
const stampFile = nodefs.StateDir + "/defaults.stamp"

func stamp() string {
	return fmt.Sprintf("1 %x\n", sha256.Sum256(fmt.Appendf(nil, "%q %q", version.Get().GitVersion, os.Args[1:])))
}

// takeOverDefaults disables upstream's hooks for the default roles and priority classes, each of which first sleeps for a second.
// Once the server is built, addHooks puts others under their names.
func takeOverDefaults(ctx context.Context, config *server.Config) (addHooks func(*server.GenericAPIServer) error) {
	serves := config.MergedResourceConfig.ResourceEnabled
	if config.DisabledPostStartHooks.Has(rbacrest.PostStartHookName) ||
		!serves(rbacv1.SchemeGroupVersion.WithResource("clusterroles")) || !serves(schedulingv1.SchemeGroupVersion.WithResource("priorityclasses")) {
		return func(*server.GenericAPIServer) error { return nil } // It was told to do without one of them.
	}
	config.DisabledPostStartHooks.Insert(rbacrest.PostStartHookName, schedulingrest.PostStartHookName)
	// The server is built on one core, so this takes no time from it.
	seeded := make(chan seeding, 1)
	go func() { seeded <- seed(ctx, config.RESTOptionsGetter) }()

	var once sync.Once
	var err error
	both := func(hook server.PostStartHookContext) error {
		once.Do(func() { err = keepDefaults(hook, <-seeded) })
		return err
	}
	return func(built *server.GenericAPIServer) error {
		config.DisabledPostStartHooks.Delete(rbacrest.PostStartHookName, schedulingrest.PostStartHookName)
		return errors.Join(built.AddPostStartHook(rbacrest.PostStartHookName, both), built.AddPostStartHook(schedulingrest.PostStartHookName, both))
	}
}

// keepDefaults has the server's readiness wait for upstream's hooks only if they may have something new to store.
func keepDefaults(hook server.PostStartHookContext, seeded seeding) error {
	if seeded.err != nil {
		klog.ErrorS(seeded.err, "Cannot store the defaults beforehand, so the start takes a little longer")
	} else if stored, _ := os.ReadFile(stampFile); !seeded.whole && string(stored) == stamp() {
		// They bring back what users have removed. Each attempt begins with their second of sleep.
		go func() {
			for err := runUpstreamHooks(hook); err != nil && hook.Err() == nil; err = runUpstreamHooks(hook) {
				klog.ErrorS(err, "Cannot check the defaults, and tries again")
			}
		}()
		return nil
	}
	if !seeded.whole {
		if err := runUpstreamHooks(hook); err != nil {
			return err
		}
	}
	_ = disk.WriteFile(stampFile, []byte(stamp()), 0o600) // A full disk must not keep the server from starting.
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
