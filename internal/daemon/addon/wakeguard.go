package addon

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WakeGuardName names that policy and its binding.
const WakeGuardName = "raftup-paused"

// WakeGuard refuses what programs conclude from the time that has passed in a pause: that a node or a
// Lease's holder has failed. The kubelet and the controller manager race with the next heartbeat for that.
func WakeGuard() []runtime.Object {
	const (
		refusal = "the cluster is being paused or resumed"
		isReady = ".?status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')"
		holder  = ".?spec.?holderIdentity.orValue('')"
	)
	requests := operation(admissionv1.Update, "", "nodes/status")
	requests.Operations = append(requests.Operations, admissionv1.Create)
	requests.APIGroups = append(requests.APIGroups, "coordination.k8s.io")
	requests.Resources = append(requests.Resources, "leases", "events")
	return policy(WakeGuardName, "request.operation == 'UPDATE' || request.kind.kind == 'Event'", requests,
		rule("request.kind.kind != 'Node' || !dyn(oldObject)"+isReady+" || dyn(object)"+isReady, refusal),
		rule("request.kind.kind != 'Event' || dyn(object).?reason.orValue('') != 'NodeNotReady'", refusal),
		rule(fmt.Sprintf("request.kind.kind != 'Lease' || dyn(oldObject)%[1]s == dyn(object)%[1]s || dyn(oldObject)%[1]s == '' || dyn(object)%[1]s == ''", holder), refusal))
}

// RemoveWakeGuard does nothing if there is none.
func RemoveWakeGuard(ctx context.Context, admission admissionclient.AdmissionregistrationV1Interface) error {
	if err := admission.ValidatingAdmissionPolicyBindings().Delete(ctx, WakeGuardName, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreNotFound(admission.ValidatingAdmissionPolicies().Delete(ctx, WakeGuardName, metav1.DeleteOptions{}))
}
