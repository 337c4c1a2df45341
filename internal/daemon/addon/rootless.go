package addon

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume"
)

// RefuseRootOnly turns away what no node can run while all are an ordinary user's sandboxes.
func RefuseRootOnly(idsForPodNamespaces bool) []runtime.Object {
	const otherwise = ", enroll a machine, or make the cluster with sudo"
	requests := operation(admissionv1.Create, "", "persistentvolumeclaims")
	requests.Resources = append(requests.Resources, "persistentvolumes", "pods")
	// With dyn, an expression serves all three kinds.
	const sharesIDs = "dyn(object.spec).?hostUsers.orValue(true)"
	return policy(spec.RootOnlyPolicy, "true", requests,
		rule(fmt.Sprintf("request.kind.kind != 'PersistentVolumeClaim' || dyn(object.spec).?storageClassName.orValue('') != %q", volume.ClassSized),
			"a hard size needs a loop device, which only root can have: use the class "+volume.ClassStandard+", whose sizes are not enforced"+otherwise),
		rule("!dyn(object.spec).?volumes.orValue([dyn(object.spec)]).exists(v, has(v.nfs) || has(v.iscsi))",
			"only root can mount NFS or iSCSI: mount it on the host and pass the folder to `raftup create --mount`"+otherwise),
		rule(fmt.Sprintf("%t || %s", idsForPodNamespaces, sharesIDs),
			"hostUsers: false needs the program getsubids and more subordinate ids: get as many as `raftup doctor` says and start the cluster again"+otherwise),
		rule(sharesIDs+" || !dyn(object.spec).?volumes.orValue([]).exists(v, has(v.persistentVolumeClaim) && !v.persistentVolumeClaim.?readOnly.orValue(false))",
			"with hostUsers: false, only root can map the ids on a claim that is written to: make the claim read-only"+otherwise))
}
