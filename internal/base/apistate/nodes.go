package apistate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// FindNode returns the Node of that name, or nil.
func FindNode(nodes []corev1.Node, name string) *corev1.Node {
	if index := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == name }); index >= 0 {
		return &nodes[index]
	}
	return nil
}

// CheckNode fails unless a Node has reported since a given time and, with mustBeReady, can take pods.
// After a restart, a Node still says what was true before it. The error goes on from the node's name.
func CheckNode(node *corev1.Node, since time.Time, mustBeReady bool) error {
	if node == nil || node.Spec.PodCIDR == "" {
		return errors.New("is not registered")
	}
	var ready corev1.NodeCondition
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			ready = condition
		}
	}
	switch {
	case ready.LastHeartbeatTime.Time.Before(since.Truncate(time.Second)):
		return errors.New("has not reported since it started")
	case !mustBeReady:
		return nil
	case ready.Status != corev1.ConditionTrue:
		return fmt.Errorf("is not Ready: %s", ready.Message)
	case slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
	}):
		return errors.New("is Ready, but the controller manager has not lifted its taint")
	}
	return nil
}
