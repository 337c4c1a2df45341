package addon

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume"
)

// volumes describes the driver, its classes, and what agents may do for it.
func volumes(cluster *spec.Cluster) ([]runtime.Object, error) {
	group := raftupv1.GroupVersion.Group
	objects := []runtime.Object{&storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: volume.Driver},
		Spec: storagev1.CSIDriverSpec{
			AttachRequired: new(false), PodInfoOnMount: new(true), StorageCapacity: new(true),
			FSGroupPolicy: new(storagev1.FileFSGroupPolicy),
		},
	}}
	// Without the operator, a default class would only get in the way of another provisioner's.
	if cluster.Enabled(spec.Operator) {
		standard := volumeClass(volume.ClassStandard, volume.PluginMkdir)
		standard.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
		shared := volumeClass(volume.ClassShared, volume.PluginShared)
		shared.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
		objects = append(objects, standard, volumeClass(volume.ClassSized, volume.PluginExt4), shared)
	}
	objects = append(objects, agentPolicies()...)
	objects = append(objects, policy("raftup-volume-in-use", "true",
		operation(admissionv1.Delete, group, "hostvolumes"),
		rule("oldObject.?status.?phase.orValue('') != 'Ready' || "+
			"!oldObject.status.?claimants.orValue([]).exists(c, c.?namespace.orValue('') == request.namespace)",
			"the volume is in use: first delete the pods that `raftup volume status` lists"))...)
	return append(objects, grant(identity.AgentGroup+":volumes", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: identity.AgentGroup},
		rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{"hostvolumes"}, Verbs: []string{"get", "list", "watch"}},
		rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{"hostvolumes/status"}, Verbs: []string{"get", "patch"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get", "patch"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"persistentvolumes"}, Verbs: []string{"get", "delete"}},
	)...), nil
}

// volumeClass makes volumes that a pod can write to as any user, as it can to an emptyDir.
func volumeClass(name, plugin string) *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:           metav1.ObjectMeta{Name: name},
		Provisioner:          volume.Driver,
		Parameters:           map[string]string{volume.ClassPlugin: plugin, "mode": "0777"},
		ReclaimPolicy:        new(corev1.PersistentVolumeReclaimDelete),
		VolumeBindingMode:    new(storagev1.VolumeBindingWaitForFirstConsumer),
		AllowVolumeExpansion: new(true),
	}
}

// agentPolicies keep each agent to its own node, which RBAC cannot express.
func agentPolicies() []runtime.Object {
	isAgent := fmt.Sprintf("%q in request.userInfo.groups", identity.AgentGroup)
	isOwn := func(node string) string {
		return fmt.Sprintf("request.userInfo.username == %q + %s", identity.AgentPrefix, node)
	}
	// within says that map a differs from b only in keys with a prefix.
	within := func(a, b, field, prefix string) string {
		return fmt.Sprintf("%[1]s.metadata.?%[3]s.orValue({}).all(k, k.startsWith(%[4]q) || %[2]s.metadata.?%[3]s[?k] == %[1]s.metadata.?%[3]s[?k])", a, b, field, prefix)
	}
	changesOnly := func(field, prefix string) string {
		return within("object", "oldObject", field, prefix) + " && " + within("oldObject", "object", field, prefix)
	}
	objects := policy("raftup-agent-volumes", isAgent,
		operation(admissionv1.Update, raftupv1.GroupVersion.Group, "hostvolumes/status"),
		rule(isOwn("oldObject.?status.?nodeName.orValue('')")+" && "+isOwn("object.?status.?nodeName.orValue('')"),
			"an agent may only report on its own node's volumes"))
	objects = append(objects, policy("raftup-agent-node", isAgent,
		operation(admissionv1.Update, "", "nodes"),
		rule(isOwn("object.metadata.name")+" && object.spec == oldObject.spec && "+
			"object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences && object.metadata.?finalizers == oldObject.metadata.?finalizers && "+
			changesOnly("labels", volume.PluginLabelPrefix)+" && "+changesOnly("annotations", volume.ReportAnnotation),
			"an agent may only advertise its own node's volume plugins and space"))...)
	return append(objects, policy("raftup-agent-persistent-volumes", isAgent,
		operation(admissionv1.Delete, "", "persistentvolumes"),
		rule(fmt.Sprintf("oldObject.spec.?csi.?driver.orValue('') == %q && oldObject.status.?phase.orValue('') == 'Released' && ", volume.Driver)+
			isOwn(fmt.Sprintf("oldObject.spec.csi.?volumeAttributes[?%q].orValue('')", volume.AttributeNode)),
			"an agent may only delete its own node's released volumes"))...)
}

func operation(kind admissionv1.OperationType, group, resource string) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{kind},
		Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}},
	}
}

// policy refuses the requests that meet a condition and fail a rule. Both are CEL.
func policy(name, condition string, requests admissionv1.RuleWithOperations, rules ...admissionv1.Validation) []runtime.Object {
	return []runtime.Object{
		&admissionv1.ValidatingAdmissionPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: requests}}},
				MatchConditions:  []admissionv1.MatchCondition{{Name: "applies", Expression: condition}},
				Validations:      rules,
			},
		},
		&admissionv1.ValidatingAdmissionPolicyBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			},
		},
	}
}

func rule(expression, refusal string) admissionv1.Validation {
	return admissionv1.Validation{Expression: expression, Message: refusal}
}
