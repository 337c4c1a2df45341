package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/test/harness"
)

// TestLongAccessToAndFromMachines has a machine for each kind of firewall, all of which close every port but SSH's.
func TestLongAccessToAndFromMachines(t *testing.T) {
	c, lab := harness.Create(t, "--disable", "operator,metrics-server"), harness.NewLab(t)
	office := lab.Subnet(t, "198.18.1", 1500)
	f := &fleet{Cluster: c, lab: lab, namespace: c.Namespace(t), pods: map[string]*corev1.Pod{}, machines: map[string]*harness.Machine{
		"ash": lab.Machine(t, "ash", office, 11), "birch": lab.Machine(t, "birch", office, 12), "cedar": lab.Machine(t, "cedar", office, 13),
	}}
	f.machines["ash"].Shell(`nft 'table inet strict {
		chain in { type filter hook input priority 0; policy drop; iif lo accept; ct state established accept; tcp dport 22 accept; udp dport 51870 accept; }
		chain pass { type filter hook forward priority 0; policy drop; }; }'`).OK(t)
	f.machines["birch"].Shell(`iptables -P FORWARD DROP && iptables -A INPUT -i lo -j ACCEPT && iptables -A INPUT -p tcp --dport 22 -j ACCEPT &&
		iptables -A INPUT -p udp --dport 51870 -j ACCEPT && iptables -A INPUT -j REJECT`).OK(t)
	// As firewalld is once it trusts the tunnel and the pod range.
	f.machines["cedar"].Shell(`nft 'table inet firewalld { chain filter_INPUT { type filter hook input priority 10; iif lo accept; ct state established accept;
		iifname raftup0 accept; ip saddr ` + c.Spec(t).Network.Pods.String() + ` accept; tcp dport 22 accept; udp dport 51870 accept; reject; }; }'`).OK(t)
	harness.Run(lab.Enroll(c, "ash", "birch", "cedar")).OK(t)
	for _, node := range []string{"control-plane", "ash", "birch", "cedar"} {
		f.pods[node] = c.CreatePod(t, harness.Pod(f.namespace, "on-"+node, node, harness.Idle))
	}
	for node, pod := range f.pods {
		f.pods[node] = c.AwaitPod(t, pod, harness.Ready)
	}

	t.Run("closed ports", f.checkClosedPorts)
	t.Run("rules of an earlier release", f.checkOldRules)
	t.Run("link-local addresses", f.checkLinkLocal)
	t.Run("a reinstalled machine", f.checkReinstalledIsRevoked)
	t.Run("certificates of an earlier release", f.checkUnnamedCertificates)
}
