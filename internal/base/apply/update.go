package apply

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Precedence says whose value a field gets when a user has set it too.
type Precedence int

// The precedences.
const (
	OwnFirst Precedence = iota
	UsersFirst
)

// Exists reports whether the cluster has an object of that kind and name.
func (a *Applier) Exists(ctx context.Context, typed runtime.Object) (bool, error) {
	_, live, err := a.lookUp(ctx, typed)
	return live != nil, err
}

// Update is Apply for an object that may have been applied before. It writes
// only if that changes something, since a user's admission policy could refuse even a write that does not.
func (a *Applier) Update(ctx context.Context, typed runtime.Object, precedence Precedence) error {
	wanted, live, err := a.lookUp(ctx, typed)
	if err != nil {
		return err
	} else if live == nil {
		return a.Apply(ctx, wanted)
	}
	own, others, err := fieldsOf(live)
	if err != nil {
		return fmt.Errorf("read the managed fields of %s %q: %w", live.GetKind(), live.GetName(), err)
	}
	if precedence == UsersFirst {
		leaveOut(wanted, others.Difference(own))
	}
	if holds(live.Object, wanted.Object) && setsAll(wanted, own) {
		return nil
	}
	return a.Apply(ctx, wanted)
}

// lookUp returns a nil live object if there is none.
func (a *Applier) lookUp(ctx context.Context, typed runtime.Object) (wanted, live *unstructured.Unstructured, err error) {
	if wanted, err = toUnstructured(typed); err != nil {
		return nil, nil, err
	}
	delete(wanted.Object, "status")
	resource, err := a.resourceOf(wanted)
	if err == nil {
		live, err = resource.Get(ctx, wanted.GetName(), metav1.GetOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, nil, fmt.Errorf("read %s %q: %w", wanted.GetKind(), wanted.GetName(), err)
	}
	return wanted, live, nil
}

// fieldsOf returns the fields that raftup has set last, and those that anyone else has.
func fieldsOf(live *unstructured.Unstructured) (own, others *fieldpath.Set, err error) {
	own, others = fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range live.GetManagedFields() {
		if entry.FieldsV1 == nil {
			continue
		}
		fields := fieldpath.NewSet()
		if err := fields.FromJSON(strings.NewReader(entry.FieldsV1.GetRawString())); err != nil {
			return nil, nil, err
		}
		if entry.Manager == FieldManager {
			own = own.Union(fields)
		} else {
			others = others.Union(fields)
		}
	}
	return own, others, nil
}

// leaveOut removes values and whole items of lists. A map stays, since whoever adds its first key owns it too.
func leaveOut(object *unstructured.Unstructured, fields *fieldpath.Set) {
	leaves := fields.Leaves()
	fields.Iterate(func(path fieldpath.Path) {
		if leaves.Has(path) || path[len(path)-1].Key != nil {
			without(object.Object, path)
		}
	})
}

// without returns a map or list without what a path leads to.
func without(parent any, path fieldpath.Path) any {
	switch parent := parent.(type) {
	case map[string]any:
		if inner, found := child(parent, path[0]); found && len(path) == 1 {
			delete(parent, *path[0].FieldName)
		} else if found {
			parent[*path[0].FieldName] = without(inner, path[1:])
		}
	case []any:
		if i := indexOf(parent, path[0]); i >= 0 && len(path) == 1 {
			return slices.Delete(parent, i, i+1)
		} else if i >= 0 {
			parent[i] = without(parent[i], path[1:])
		}
	}
	return parent
}

func child(parent any, step fieldpath.PathElement) (inner any, found bool) {
	if fields, isMap := parent.(map[string]any); isMap && step.FieldName != nil {
		inner, found = fields[*step.FieldName]
	} else if items, isList := parent.([]any); isList {
		if i := indexOf(items, step); i >= 0 {
			return items[i], true
		}
	}
	return inner, found
}

// indexOf takes a part of the key that an item lacks, such as a port's protocol, for the default.
func indexOf(items []any, step fieldpath.PathElement) int {
	return slices.IndexFunc(items, func(item any) bool {
		fields, isMap := item.(map[string]any)
		if !isMap || step.Key == nil {
			return step.Value != nil && value.Equals(*step.Value, value.NewValueInterface(item))
		}
		return !slices.ContainsFunc(*step.Key, func(part value.Field) bool {
			own, isSet := fields[part.Name]
			return isSet && !value.Equals(part.Value, value.NewValueInterface(own))
		})
	})
}

// setsAll is false if applying the object would give up a field, and so remove it.
func setsAll(object *unstructured.Unstructured, fields *fieldpath.Set) bool {
	all := true
	fields.Iterate(func(path fieldpath.Path) {
		var at any = object.Object
		for i := 0; all && i < len(path); i++ {
			at, all = child(at, path[i])
		}
	})
	return all
}

// holds reports whether live has all of wanted, beside defaults and what others have added.
func holds(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, inner := range wanted {
			if !holds(fields[name], inner) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(items, wanted, holds)
	}
	return reflect.DeepEqual(live, wanted)
}
