package policy

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// index finds the objects that a selector may match without looking at them all.
type index[T any] struct {
	all     []T
	byLabel map[label][]T
}

// label with no value lists all that have the key.
type label struct {
	key, value string
	anyValue   bool
}

func (x *index[T]) add(object T, own labels.Set) {
	if x.byLabel == nil {
		x.byLabel = map[label][]T{}
	}
	x.all = append(x.all, object)
	for key, value := range own {
		for _, entry := range [...]label{{key: key, value: value}, {key: key, anyValue: true}} {
			x.byLabel[entry] = append(x.byLabel[entry], object)
		}
	}
}

// candidates returns the shortest list that one of the selector's requirements leads to.
func (x *index[T]) candidates(selector labels.Selector) []T {
	if x == nil {
		return nil
	}
	shortest := x.all
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		var found []T
		switch values := requirement.ValuesUnsorted(); {
		case requirement.Operator() == selection.Exists:
			found = x.byLabel[label{key: requirement.Key(), anyValue: true}]
		case requirement.Operator() != selection.Equals && requirement.Operator() != selection.In:
			continue
		case len(values) == 1:
			found = x.byLabel[label{key: requirement.Key(), value: values[0]}]
		default:
			for _, value := range values {
				found = append(found, x.byLabel[label{key: requirement.Key(), value: value}]...)
			}
		}
		if len(found) < len(shortest) {
			shortest = found
		}
	}
	return shortest
}
