package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/network/policy"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

const (
	servesName = "mkdir /tmp/www; hostname >/tmp/www/name; httpd -p 8080 -h /tmp/www; " + harness.Idle
	// onlyFriends lets pods with the label friend call the server, and lets the pod sealed call nothing.
	onlyFriends = `
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: friends}, spec: {
  podSelector: {matchLabels: {app: server}},
  ingress: [{from: [{podSelector: {matchExpressions: [{key: friend, operator: Exists}]}}], ports: [{port: http}]}]}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: sealed}, spec: {podSelector: {matchLabels: {app: sealed}}, policyTypes: [Egress]}}`
)

// policyLab has a server behind onlyFriends, and a friend and a stranger that call it.
type policyLab struct {
	*harness.Cluster
	t                        *testing.T
	namespace                string
	server, friend, stranger *corev1.Pod
}

func newPolicyLab(t *testing.T, c *harness.Cluster, serverNode, clientNode string) *policyLab {
	l := &policyLab{Cluster: c, t: t, namespace: c.Namespace(t)}
	c.Apply(l.namespace, "---"+onlyFriends).OK(t)
	server, friend := harness.Pod(l.namespace, "server", serverNode, servesName), harness.Pod(l.namespace, "friend", clientNode, servesName)
	server.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}
	// The pod gets ready only if its own node can probe it.
	server.Spec.Containers[0].ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{}}}
	server.Spec.Containers[0].ReadinessProbe.TCPSocket.Port.IntVal = 8080
	friend.Labels["friend"] = ""
	l.server, l.friend, l.stranger = c.CreatePod(t, server), c.CreatePod(t, friend), c.CreatePod(t, harness.Pod(l.namespace, "stranger", clientNode, harness.Idle))
	c.Kubectl("expose", "pod", "server", "--name", "web", "--port", "80", "--target-port", "8080", "--namespace", l.namespace).OK(t)
	for _, pod := range []**corev1.Pod{&l.server, &l.friend, &l.stranger} {
		*pod = c.AwaitPod(t, *pod, harness.Ready)
	}
	return l
}

func call(host string) string {
	return fmt.Sprintf("timeout 1 wget -qO- http://%s/name || echo blocked", host)
}

func (l *policyLab) check() {
	l.t.Helper()
	for _, host := range []string{"web", l.server.Status.PodIP + ":8080"} {
		l.AwaitOutput(l.t, l.friend, call(host), "server")
		harness.Must(l.t, harness.Contains(l.Exec(l.stranger, call(host)).OK(l.t), "blocked"))
	}
}

// firstCall is what a new pod gets for the first thing that it does.
func (l *policyLab) firstCall(name, script string) string {
	l.t.Helper()
	pod := harness.Pod(l.namespace, name, l.friend.Spec.NodeName, script)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return l.Logs(l.t, l.AwaitPod(l.t, l.CreatePod(l.t, pod), harness.Ended))
}

func TestNetworkPolicy(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--workers", "1")
	c.Shell("worker-1", "! nft list tables | grep policy").OK(t)
	l := newPolicyLab(t, c, "control-plane", "worker-1")
	l.check()
	l.AwaitOutput(t, l.server, call("web"), "server")

	// These have no second try, as UDP has none.
	lookUp := "timeout 1 nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null && echo answered || echo blocked"
	ownNode := fmt.Sprintf("timeout 1 nc %s %d </dev/null && echo answered || echo blocked", l.friend.Status.HostIP, nodefs.KubeletPort)
	if sealed, free := l.firstCall("sealed", lookUp+"; "+ownNode), l.firstCall("free", lookUp+"; "+ownNode); strings.Contains(sealed, "answered") || strings.Contains(free, "blocked") {
		t.Errorf("a new pod that is sealed got %q, and one that is not got %q", sealed, free)
	}

	why := func(from string) harness.Result {
		return c.Raftup("why", "reach", l.namespace+"/"+from, l.namespace+"/server", "http", "-o", "json")
	}
	if answer := harness.DecodeJSON[policy.Answer](t, why("friend")); !answer.Allowed || answer.Ingress.AllowedBy[0].Policy != l.namespace+"/friends" {
		t.Errorf("got %+v", answer)
	}
	harness.Must(t, harness.Contains(c.Raftup("why", "reach", l.stranger.Status.PodIP, l.namespace+"/server", "8080").OK(t),
		fmt.Sprintf("Ingress: denied, since %[1]s/server is isolated by %[1]s/friends", l.namespace)))
	why("nobody").Fails(t, "not found")
	c.Raftup("why", "reach", l.namespace+"/friend", l.namespace+"/server", "70000").Fails(t, "is not a port")

	agent, err := c.Folder.Node("control-plane").Program(nodefs.Agent).Open()
	harness.Must(t, err)
	defer agent.Close()
	harness.Must(t, agent.Signal(syscall.SIGSTOP))
	l.check()
	harness.Must(t, agent.Signal(syscall.SIGKILL))
	l.check()

	// A new node hands the same addresses out again.
	former := l.friend.Status.PodIP
	c.Kubectl("delete", "pod", "friend", "--namespace", l.namespace).OK(t)
	c.Shell("worker-1", fmt.Sprintf("rm %s/cni/leases/raftup/last_reserved_ip.0", nodefs.RunDir)).OK(t)
	heir := harness.Pod(l.namespace, "heir", "worker-1", call(l.server.Status.PodIP+":8080")+"; "+harness.Idle)
	for i := 0; ; i++ {
		heir.Name = fmt.Sprint("heir-", i)
		if running := c.RunPod(t, heir); running.Status.PodIP == former {
			harness.Eventually(t, "its call", func() error { return harness.Contains(c.Logs(t, running), "blocked") })
			break
		} else if i > 3 {
			t.Fatalf("no pod got %s", former)
		}
	}

	c.Raftup("stop").OK(t)
	c.Raftup("start").OK(t)
	c.Kubectl("label", "pod", heir.Name, "friend=", "--namespace", l.namespace).OK(t)
	c.AwaitOutput(t, heir, call("web"), "server")
	c.AwaitOutput(t, l.stranger, call("web"), "blocked")

	c.Kubectl("delete", "networkpolicies", "--all", "--namespace", l.namespace).OK(t)
	c.AwaitOutput(t, l.stranger, call("web"), "server")
	harness.Eventually(t, "the table to go", func() error { return c.Shell("worker-1", "! nft list tables | grep policy").Err() })
}
