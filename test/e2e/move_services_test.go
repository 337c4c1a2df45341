package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

const (
	rackRouter   = rackSubnet + ".1"
	rackRegistry = "registry.rack.test"
)

// services is a trio whose LAN has a resolver and a registry of its own.
type services struct {
	*trio
	other    computer
	registry *imagetest.Registry
	// balancers are the addresses of two Services, one for each externalTrafficPolicy.
	balancers []string
	away      *harness.Machine
}

func TestLongServicesOutlastAControlPlane(t *testing.T) {
	s := &services{trio: newTrio(t)}
	s.serveNames(t)
	ca := s.serveRegistry(t)
	s.Cluster = harness.Create(t, "--monitor")
	s.Raftup("configure", "--registry-ca", s.registryHost()+"="+ca).OK(t)
	s.Raftup("load-image", markedArchive(t, "early:1", "early")).OK(t)
	crashed := harness.Pod("default", "crashed", "", "exit 3")
	crashed.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.AwaitPod(t, s.CreatePod(t, crashed), harness.Ended)
	harness.Eventually(t, "the history", func() error { return harness.Contains(s.Raftup("why", "pod", "crashed").Stdout, "code 3") })
	s.Kubectl("delete", "pod", "crashed").OK(t)
	harness.Run(s.lab.Enroll(s.Cluster, append([]string{"--control-plane"}, trioNames...)...)).OK(t)
	s.Raftup("load-image", markedArchive(t, "midway:1", "midway")).OK(t)
	s.Raftup("detach", "--api-address", rackAddress).OK(t)
	s.Reattach(t)
	s.other = s.newComputer(t)
	for _, step := range []namedStep{
		{"add-ons", s.expectSpread}, {"images", s.loadFromElsewhere}, {"load balancers", s.balance},
		{"one is away", s.loseOne}, {"history", s.askWhy}, {"it returns", s.regainOne},
	} {
		if !t.Run(step.name, step.run) {
			t.FailNow()
		}
	}
}

func (s *services) serveNames(t *testing.T) {
	socket, err := net.ListenPacket("udp", rackRouter+":53")
	harness.Must(t, err)
	t.Cleanup(func() { socket.Close() })
	go dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) { //nolint:errcheck // It ends with its socket.
		reply := new(dns.Msg).SetReply(query)
		if question := query.Question[0]; question.Qtype == dns.TypeA && strings.HasSuffix(question.Name, ".rack.test.") {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(rackRouter)}}
		}
		_ = w.WriteMsg(reply)
	}))
	for _, machine := range s.machines {
		machine.Shell(fmt.Sprintf("echo nameserver %s >>/etc/resolv.conf; echo %[1]s %s >>/etc/hosts", rackRouter, rackRegistry)).OK(t)
	}
}

func (s *services) registryHost() string {
	return strings.Replace(s.registry.Host(), rackRouter, rackRegistry, 1)
}

// serveRegistry returns the file of its CA, which no machine has.
func (s *services) serveRegistry(t *testing.T) string {
	pair, err := pki.SelfSigned(rackRegistry, time.Now())
	harness.Must(t, err)
	certificate, err := pair.TLS()
	harness.Must(t, err)
	s.registry = imagetest.NewRegistry(t)
	s.registry.Listener.Close()
	s.registry.Listener, err = net.Listen("tcp", rackRouter+":0")
	harness.Must(t, err)
	s.registry.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	s.registry.StartTLS()
	s.registry.URL = "https://" + s.registryHost()
	return imageFile(t, "ca.pem", pair.Certificate)
}

// replicas lists the nodes of an add-on's pods that are ready.
func (s *services) replicas(t *testing.T, selector string) (nodes []string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	pods, err := s.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: selector})
	for _, pod := range pods.Items {
		if harness.Ready(&pod) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	return nodes, err
}

func (s *services) expectSpread(t *testing.T) {
	for _, selector := range []string{"k8s-app=kube-dns", "k8s-app=metrics-server", "app.kubernetes.io/name=raftup-operator"} {
		harness.Eventually(t, "two replicas with "+selector, func() error {
			nodes, err := s.replicas(t, selector)
			if err == nil && (len(nodes) != 2 || nodes[0] == nodes[1] || s.machines[nodes[0]] == nil || s.machines[nodes[1]] == nil) {
				return fmt.Errorf("they are on %q", nodes)
			}
			return err
		})
	}
}

func (s *services) loadFromElsewhere(t *testing.T) {
	s.other.raftup("load-image", markedArchive(t, "late:1", "late"), markedArchive(t, "unwanted:1", "unwanted")).OK(t)
	s.Raftup("image", "remove", "unwanted:1").OK(t)
	s.other.raftup("image", "remove", "unwanted:1").Fails(t, "no image named")
	listed := s.other.raftup("image", "list").OK(t)
	harness.Must(t, errors.Join(harness.Contains(listed, "early:1"), harness.Contains(listed, "midway:1"), harness.Contains(listed, "late:1")))
}

const balancedPods = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {
  metadata: {labels: {app: web}}, spec: {nodeName: %s, containers: [{name: web, image: "raftup.local/hello:1"}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: plain}, spec: {type: LoadBalancer, loadBalancerIP: %s, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: local}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}`

func (s *services) balance(t *testing.T) {
	for _, machine := range s.machines {
		machine.Shell(`nft 'table inet own { chain pass { type filter hook forward priority 0; policy drop; }
			chain in { type filter hook input priority 0; policy drop; iif lo accept; ct state established,related accept; tcp dport 22 accept; }; }'`).OK(t)
	}
	s.awaitWrite(t)
	s.balancers = []string{rackSubnet + ".102", rackSubnet + ".101"}
	s.Apply("default", fmt.Sprintf(balancedPods, s.othersThan(s.holder(t))[0], s.balancers[0])).OK(t)
	s.awaitEvent(t, "NoAddressRange")
	s.other.raftup("configure", "--load-balancer-range", rackSubnet+".8/29").Fails(t, "the machine ash has")
	s.other.raftup("configure", "--load-balancer-range", "198.18.2.1-198.18.2.9").Fails(t, "subnet")
	s.other.raftup("configure", "--load-balancer-range", s.balancers[1]+"-"+s.balancers[0]).OK(t)
	s.awaitBalancers(t)
	s.Kubectl("create", "service", "loadbalancer", "third", "--tcp", "80").OK(t)
	s.awaitEvent(t, "AddressRangeFull")
}

func (s *services) othersThan(machine *harness.Machine) []string {
	return slices.DeleteFunc(slices.Clone(trioNames), func(name string) bool { return name == machine.Name })
}

func (s *services) awaitEvent(t *testing.T, reason string) {
	t.Helper()
	harness.Eventually(t, reason, func() error {
		return harness.Contains(s.Kubectl("get", "events", "--field-selector", "reason="+reason).Stdout, "--load-balancer-range")
	})
}

func fetchPage(url string, patience time.Duration) (string, error) {
	response, err := (&http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return string(page), err
}

func (s *services) awaitBalancers(t *testing.T) {
	t.Helper()
	for _, address := range s.balancers {
		harness.Eventually(t, "an answer at "+address, func() error {
			page, err := fetchPage("http://"+address, 500*time.Millisecond)
			return cmp.Or(err, harness.Contains(page, "web-"))
		})
	}
}

// lookUps are so many that some would go to each replica.
const lookUps = `for i in 1 2 3 4 5 6; do timeout 1 nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null &&
	timeout 1 nslookup -type=a n$i.rack.test. | grep -q ` + rackRouter + ` || exit; done; echo answered`

func (s *services) loseOne(t *testing.T) {
	s.away = s.holder(t)
	left := s.othersThan(s.away)
	// So that a replica of each is lost too.
	for namespace, name := range map[string]string{"kube-system": "coredns", "raftup-system": "raftup-operator"} {
		s.Kubectl("cordon", left[1]).OK(t)
		s.Kubectl("--namespace", namespace, "rollout", "restart", "deployment", name).OK(t)
		s.Kubectl("--namespace", namespace, "rollout", "status", "deployment", name, "--timeout=2m").OK(t)
	}
	s.Kubectl("uncordon", left[1]).OK(t)
	asker := s.RunPod(t, harness.Pod("default", "asker", left[1], harness.Idle))
	s.AwaitOutput(t, asker, lookUps, "answered")
	s.registry.Push("app", "1", markedImage(t, "pulled"))

	began := time.Now()
	reached := func(what string) { t.Logf("%s after %s", what, time.Since(began).Round(100*time.Millisecond)) }
	s.away.Unplug(t)
	s.awaitBalancers(t)
	reached("the load balancers answer")
	s.awaitWrite(t)
	s.reconnect(t)
	s.AwaitOutput(t, asker, lookUps, "answered")
	reached("every DNS query is answered")
	for _, node := range left {
		expectImages(t, s.Cluster, podUsing("default", node, imageUse{"early:1", corev1.PullAlways, "early"}, imageUse{"midway:1", corev1.PullAlways, "midway"},
			imageUse{"late:1", corev1.PullAlways, "late"}, imageUse{s.registryHost() + "/app:1", corev1.PullAlways, "pulled"}))
	}
	reached("images are pulled")
	volumes := newVolumeLab(t, s.Cluster)
	volumes.claim("data", volume.ClassStandard, "1Mi", corev1.ReadWriteOnce)
	pod := volumes.pod("writer", "", "data")
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: left[0]}
	volumes.expect(s.RunPod(t, pod), "echo kept >/data/file; cat /data/file", "kept")
	reached("a new volume is in use")
	harness.Must(t, harness.Contains(volumes.kubectl("get", "hostvolumes.v1alpha1.raftup.dev", "-o", "yaml").OK(t), "raftup.dev/v1alpha1"))
	s.other.raftup("load-image", markedArchive(t, "late:1", "later"), "--node", left[0]).OK(t)
	expectImages(t, s.Cluster, podUsing("default", left[0], imageUse{"late:1", corev1.PullAlways, "later"}))
	reached("an image is loaded")
}

// reconnect leaves behind the connection that went with the API's address.
func (s *services) reconnect(t *testing.T) {
	s.REST.Dial = new(net.Dialer).DialContext
	client, err := kubernetes.NewForConfig(s.REST)
	harness.Must(t, err)
	s.Client = client
}

func (s *services) askWhy(t *testing.T) {
	harness.Must(t, harness.Contains(s.other.raftup("why", "pod", "crashed").OK(t), "code 3"))
	harness.Eventually(t, "the history to tell of "+s.away.Name, func() error {
		return harness.Contains(s.other.raftup("why", "node", s.away.Name, "-o", "json").Stdout, "NodeLost")
	})
	s.other.raftup("why", "pod", "never-there").Fails(t, "never-there")
	dashboard := harness.StartBackground(t, s.other.command("dashboard"))
	harness.Eventually(t, "the dashboard's address", func() error { return harness.Contains(dashboard.Printed(), "\n") })
	page, err := fetchPage(strings.TrimSpace(dashboard.Printed())+"?pod=crashed", harness.Patience)
	harness.Must(t, errors.Join(err, harness.Contains(page, "?node=control-plane"), harness.Contains(page, "code 3")))
	for query, want := range map[string]string{"": "What is wrong now", "?q=crash": "crashed", "?list=nodes&q=cedar": "1–1 of 1", "refresh.js": "function refresh"} {
		page, err := fetchPage(strings.TrimSpace(dashboard.Printed())+query, harness.Patience)
		harness.Must(t, errors.Join(err, harness.Contains(page, want)))
	}
}

func (s *services) regainOne(t *testing.T) {
	s.away.Plug(t)
	s.awaitWell(t, 3)
	s.expectSpread(t)
	harness.Eventually(t, "its registry to catch up", func() error {
		return harness.Contains(s.away.Shell("cat "+nodefs.ImagesDir+"/catalog.json").Stdout, `"nodes"`)
	})
	restarts := s.Kubectl("get", "pods", "-A", "-o", "jsonpath={.items[*].status.containerStatuses[*].restartCount}").OK(t)
	if strings.Trim(restarts, "0 ") != "" {
		t.Errorf("containers have restarted: %s", s.Kubectl("get", "pods", "-A").Stdout)
	}
	stopped := s.holder(t)
	if left := stopped.Shell(nodefs.Executable + " machine stop >&2 && ip -o address").OK(t); strings.Contains(left, rackSubnet+".10") {
		t.Errorf("a stopped machine has\n%s", left)
	}
	t.Logf("after its holder had stopped, the API took a write after %s", s.awaitWrite(t))
}
