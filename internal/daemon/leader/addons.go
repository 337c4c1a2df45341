package leader

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/state/spec"
)

// keepAddons leaves those of another release to a leader that runs it.
func (l *leader) keepAddons(ctx context.Context, tried func()) error {
	defer tried()
	for installed := ""; ; {
		stored := l.Record.Last()
		if cluster := stored.Cluster(); cluster.Release == l.Release && cluster.AddonsStamp() != installed {
			if err := l.installAddons(ctx, cluster); err != nil {
				return err
			}
			installed = cluster.AddonsStamp()
		}
		if tried(); !l.Record.Await(ctx, stored.Serial) {
			return nil
		}
	}
}

// installAddons does so once for each stamp, so that users' later edits stay.
func (l *leader) installAddons(ctx context.Context, cluster *spec.Cluster) error {
	applier, err := apply.New(l.api)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := awaitSystemNamespace(ctx, l.client); err != nil {
		return err
	}
	stamp, isNew, err := l.readMark(ctx)
	if err != nil || stamp == cluster.AddonsStamp() {
		return err
	}
	// An update waits, since it could not tell a server that is not ready from a policy that refuses it.
	// The shortcuts hold for the built-in Kubernetes alone.
	early := isNew && !cluster.Replicated && cluster.KubernetesBuild == "" && time.Since(began) < apistate.SlowStart
	if !early {
		if err := l.awaitAPI(ctx); err != nil {
			return err
		}
	}
	certificate, err := addon.MetricsCertificate(ctx, l.client)
	if err != nil {
		return err
	}
	sets, err := addon.All(cluster, certificate)
	if err != nil {
		return err
	}
	if !isNew {
		err = updateAddons(ctx, applier, sets)
	} else if err = l.writeMark(ctx, ""); err == nil {
		err = l.createAddons(ctx, applier, sets, early)
	}
	if err != nil {
		return err
	}
	return l.writeMark(ctx, cluster.AddonsStamp())
}

// readMark finds an empty mark while the first installation is unfinished. Add-ons without any are those of release 0.1.0.
func (l *leader) readMark(ctx context.Context) (stamp string, isNew bool, err error) {
	mark, err := l.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, spec.AddonsMark, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return mark.Data[spec.AddonsMark], mark.Data[spec.AddonsMark] == "", err
	}
	if _, err = l.client.RbacV1().ClusterRoleBindings().Get(ctx, identity.AdminGroup, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return "", true, nil
	}
	return "", false, err
}

func (l *leader) writeMark(ctx context.Context, stamp string) error {
	mark := corev1apply.ConfigMap(spec.AddonsMark, metav1.NamespaceSystem).WithData(map[string]string{spec.AddonsMark: stamp})
	_, err := l.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Apply(ctx, mark, metav1.ApplyOptions{FieldManager: "raftup", Force: true})
	return err
}

// createAddons also does some of upstream's work, if it is early enough to save time.
func (l *leader) createAddons(ctx context.Context, applier *apply.Applier, sets []addon.Set, early bool) error {
	var group errgroup.Group
	for _, set := range sets {
		group.Go(func() error {
			if err := applier.Apply(ctx, set.Objects...); err != nil || !early || set.Name != string(spec.CoreDNS) {
				return err
			}
			return shortcut(addon.StartDNS(ctx, l.client, l.Node, l.Reach.Authority.PEM()))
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

// awaitSystemNamespace returns as soon as the API server answers, which upstream's does a second before it is ready.
func awaitSystemNamespace(ctx context.Context, client kubernetes.Interface) error {
	return reach.AwaitAnswer(ctx, func(ctx context.Context) error {
		_, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		return err
	})
}
