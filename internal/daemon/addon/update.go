package addon

import (
	"context"
	"log/slog"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/state/spec"
)

// Update brings an add-on that was installed by another release, or for other control planes, to this one.
// What raftup needs in order to work is put right. The rest stays as users have made it.
func (s Set) Update(ctx context.Context, applier *apply.Applier) error {
	if i := slices.IndexFunc(s.Objects, isDeployment); i >= 0 {
		// Deleting it is how a user turns the add-on off.
		if exists, err := applier.Exists(ctx, s.Objects[i]); err != nil || !exists {
			return err
		}
	}
	for _, object := range s.Objects {
		// A class cannot be changed, but for whether it exists and is the default, and both are the user's to say.
		if _, isClass := object.(*storagev1.StorageClass); isClass {
			continue
		}
		precedence := s.precedence(object)
		if err := applier.Update(ctx, object, precedence); precedence == apply.UsersFirst && isRefusal(err) {
			slog.Warn("an add-on stays as it is, since this release's does not go with the user's changes or policies", "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s Set) precedence(object runtime.Object) apply.Precedence {
	isUpstream := s.Name == string(spec.CoreDNS) || s.Name == string(spec.MetricsServer)
	if isUpstream || isDeployment(object) {
		return apply.UsersFirst
	}
	return apply.OwnFirst
}

func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}

func isDeployment(object runtime.Object) bool {
	_, typed := object.(*appsv1.Deployment)
	return typed || object.GetObjectKind().GroupVersionKind().Kind == "Deployment"
}
