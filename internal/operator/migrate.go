package operator

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
)

// migrator rewrites objects that may be stored in an old version. Until then,
// reading them needs the webhook, even in v1.
type migrator struct{ api client.WithWatch }

// Start implements manager.Runnable.
func (m migrator) Start(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	go watchOne(ctx, m.api, &apiextensionsv1.CustomResourceDefinitionList{}, crdKey(), changed)
	repeat(ctx, changed, "migrate the stored HostVolumes", m.migrate)
	return nil
}

func (m migrator) migrate(ctx context.Context) error {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := m.api.Get(ctx, crdKey(), &definition); err != nil {
		return client.IgnoreNotFound(err)
	}
	version, err := apihelpers.GetCRDStorageVersion(&definition)
	if err != nil || version != storedVersion || slices.Equal(definition.Status.StoredVersions, []string{storedVersion}) {
		return err
	}
	// An API server that has not yet seen the CRD change still stores the old version.
	if !pause(ctx, settleTime) {
		return ctx.Err()
	}
	count, err := m.rewriteAll(ctx)
	if err != nil {
		return err
	}
	// This conflicts, and all is done again, if the CRD changed meanwhile.
	definition.Status.StoredVersions = []string{storedVersion}
	if err := m.api.Status().Update(ctx, &definition); err != nil {
		return err
	}
	logr.FromContextOrDiscard(ctx).Info("Migrated the stored HostVolumes", "count", count, "version", storedVersion)
	return nil
}

// rewriteAll patches nothing into each object, which makes the API server store it anew.
func (m migrator) rewriteAll(ctx context.Context) (count int, err error) {
	const pageSize, parallel = 500, 4
	for next := ""; ; {
		var page v1.HostVolumeList
		if err := m.api.List(ctx, &page, client.Limit(pageSize), client.Continue(next)); err != nil {
			return count, err
		}
		var group errgroup.Group
		group.SetLimit(parallel)
		for _, volume := range page.Items {
			group.Go(func() error {
				if err := m.api.Patch(ctx, &volume, client.RawPatch(types.MergePatchType, []byte("{}"))); client.IgnoreNotFound(err) != nil {
					return fmt.Errorf("rewriting %s/%s: %w", volume.Namespace, volume.Name, err)
				}
				return nil
			})
		}
		count += len(page.Items)
		if err := group.Wait(); err != nil || page.Continue == "" {
			return count, err
		}
		next = page.Continue
	}
}
