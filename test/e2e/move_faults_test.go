package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func TestLongRackOutlivesItsMachines(t *testing.T) {
	r := createTrio(t)
	// The workers are of two other sites, so that they need a relay.
	r.machines["elm"] = r.lab.Machine(t, "elm", r.subnet, 21)
	r.machines["fir"] = r.lab.Machine(t, "fir", r.subnet, 22)
	harness.Run(r.lab.Enroll(r.Cluster, "elm", "--site", "east")).OK(t)
	harness.Run(r.lab.Enroll(r.Cluster, "fir", "--site", "west")).OK(t)
	load := harness.StartLoad(t, r.Cluster, "elm")
	inSteps(t, load,
		namedStep{"a worker's credentials", r.checkWorker},
		namedStep{"the address's holder", r.loseHolder},
		namedStep{"the leader", func(t *testing.T) { r.loseLeader(t, load) }},
		namedStep{"cut off from its peers", r.cutFromPeers},
		namedStep{"all Hosts deleted", r.deleteHosts},
		namedStep{"a setting of the control planes", r.configureControlPlanes},
		namedStep{"a broken joiner", r.joinBroken},
		namedStep{"a rebuilt machine", r.rebuild},
	)
	t.Run("a power cut", r.cutPower)
}

func (r *trio) checkWorker(t *testing.T) {
	worker := r.machines["elm"]
	if keys := worker.Shell("ls " + nodefs.AuthorityDir); keys.Code == 0 {
		t.Errorf("the worker has %s", keys.Stdout)
	}
	for _, purpose := range identity.NodePurposes {
		pair := identity.CredentialsDir(worker.Root + nodefs.CredentialsDir).Pair(purpose)
		config := &rest.Config{Host: r.REST.Host, Timeout: harness.Patience, TLSClientConfig: rest.TLSClientConfig{CAData: r.REST.CAData, CertFile: pair, KeyFile: pair}}
		api, err := dynamic.NewForConfig(config)
		harness.Must(t, err)
		if _, err := api.Resource(raftupv1.GroupVersion.WithResource("hosts")).Patch(t.Context(), "elm", types.MergePatchType,
			[]byte(`{"spec": {"role": "control-plane"}}`), metav1.PatchOptions{}); err == nil {
			t.Errorf("its %s certificate changes its role", purpose)
		}
		client, err := rest.HTTPClientFor(config)
		harness.Must(t, err)
		_, err = keeperapi.Keys.Call(t.Context(), rpc.Peer{Client: client, URL: fmt.Sprintf("https://%s.11:%d", rackSubnet, nodefs.ManagementPort)}, rpc.Nothing{})
		if err == nil || !strings.Contains(err.Error(), "administrator") && !strings.Contains(err.Error(), "tls") {
			t.Errorf("its %s certificate asks for the keys, and gets %v", purpose, err)
		}
	}
	// Nor does an edit by the administrator send it any.
	r.Kubectl("patch", "host", "elm", "--type=merge", "-p", `{"spec": {"role": "control-plane"}}`).OK(t)
	harness.Eventually(t, "a warning", func() error { return harness.Contains(r.Raftup("status").Stdout, "the Host of elm is invalid") })
	r.Kubectl("patch", "host", "elm", "--type=merge", "-p", `{"spec": {"role": null}}`).OK(t)
	r.awaitWell(t, 5)
}

func (r *trio) loseHolder(t *testing.T) {
	before, frozen := r.containers(t), r.holder(t)
	thaw := frozen.Freeze(t)
	t.Logf("with %s frozen, the API took a write after %s", frozen.Name, r.awaitWrite(t))
	thaw()
	r.awaitWell(t, 5)
	if after := r.containers(t); after != before {
		t.Errorf("the containers were\n%s\nand are\n%s", before, after)
	}
	killed := r.holder(t)
	killed.PowerOff(t)
	t.Logf("with %s killed, the API took a write after %s", killed.Name, r.awaitWrite(t))
	killed.Boot(t)
	r.awaitWell(t, 5)
}

// loseLeader freezes the relay between the workers, and has one of them join again meanwhile.
func (r *trio) loseLeader(t *testing.T, load *harness.Load) {
	far := r.RunPod(t, harness.Pod("default", "far", "fir", "echo relayed >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"))
	fetch := "timeout 2 wget -qO- http://" + far.Status.PodIP + ":8080"
	r.AwaitOutput(t, load.Writer, fetch, "relayed")
	leader := r.Kubectl("get", "lease", "-n", "kube-system", "raftup-leader", "-o", "jsonpath={.spec.holderIdentity}").OK(t)
	thaw := r.machines[leader].Freeze(t)
	r.awaitWrite(t)
	r.AwaitOutput(t, load.Writer, fetch, "relayed")
	for _, name := range trioNames {
		if name != leader {
			r.Raftup("unenroll", name).Fails(t, "quorum", leader)
		}
	}
	pair := identity.CredentialsDir(r.machines["fir"].Root + nodefs.CredentialsDir).Pair(identity.ForProxy)
	harness.Must(t, os.Remove(pair))
	harness.Eventually(t, "the worker to renew its certificates", func() error { _, err := os.Stat(pair); return err })
	keyOf := func(host string) string {
		return r.Kubectl("get", "host", host, "-o", "jsonpath={.spec.publicKey}").OK(t)
	}
	setKey := func(key string) {
		r.Kubectl("patch", "host", "fir", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"publicKey": %q}}`, key)).OK(t)
	}
	changes, own := r.watchFromLANAs(t, "fir"), keyOf("fir")
	setKey(keyOf("elm"))
	awaitEndOfWatch(t, changes, "the machine whose key was replaced")
	setKey(own)
	changes = r.watchFromLANAs(t, "fir")
	r.Raftup("unenroll", "fir").OK(t)
	awaitEndOfWatch(t, changes, "the revoked machine")
	harness.Run(r.lab.Enroll(r.Cluster, "fir", "--site", "west")).OK(t)
	thaw()
	r.awaitWell(t, 5)
}

// watchFromLANAs begins a watch outside the tunnel, with a copy of a machine's certificate.
func (r *trio) watchFromLANAs(t *testing.T, machine string) (changes watch.Interface) {
	pair, err := os.ReadFile(identity.CredentialsDir(r.machines[machine].Root + nodefs.CredentialsDir).Pair(identity.ForKubelet))
	harness.Must(t, err)
	config := rest.AnonymousClientConfig(r.REST)
	config.CertData, config.KeyData = pair, pair
	harness.Eventually(t, "a watch", func() (err error) {
		changes, err = kubernetes.NewForConfigOrDie(config).CoreV1().Services("").Watch(t.Context(), metav1.ListOptions{})
		return err
	})
	return changes
}

// cutFromPeers leaves the first control plane on the LAN, with a record that falls behind.
func (r *trio) cutFromPeers(t *testing.T) {
	sick, old := r.machines["ash"], rest.CopyConfig(r.REST)
	sick.Shell("nft 'table ip sick { chain in { type filter hook input priority -10; udp dport 51870 drop; }; chain out { type filter hook output priority -10; udp sport 51870 drop; }; }'").OK(t)
	t.Logf("the API took a write after %s", r.awaitWrite(t))
	harness.Eventually(t, "ash to lose the quorum", func() error { return harness.Contains(r.Raftup("status").Stdout, "etcd does not answer on ash") })
	r.Raftup("user", "add", "admin", "--replace").OK(t)
	r.Reattach(t)
	client, err := rest.HTTPClientFor(old)
	harness.Must(t, err)
	for number, want := range map[int]string{11: "no quorum", 12: "not the administrator's"} {
		_, err := keeperapi.Keys.Call(t.Context(), rpc.Peer{Client: client, URL: fmt.Sprintf("https://%s.%d:%d", rackSubnet, number, nodefs.ManagementPort)}, rpc.Nothing{})
		harness.Must(t, harness.Contains(fmt.Sprint(err), want))
	}
	sick.Shell("nft delete table ip sick").OK(t)
	r.awaitWell(t, 5)
}

func (r *trio) deleteHosts(t *testing.T) {
	before := r.containers(t)
	r.Kubectl("delete", "hosts", "--all").OK(t)
	harness.Eventually(t, "a warning", func() error { return harness.Contains(r.Raftup("status").Stdout, "the Host of cedar is missing") })
	r.awaitWrite(t)
	harness.Run(r.lab.Enroll(r.Cluster, "ash", "birch", "cedar", "elm", "fir")).OK(t)
	r.awaitWell(t, 5)
	if after := r.containers(t); after != before {
		t.Errorf("the containers were\n%s\nand are\n%s", before, after)
	}
}

func (r *trio) configureControlPlanes(t *testing.T) {
	r.Raftup("configure", "--apiserver-arg", "no-such-flag=1").Fails(t, "no-such-flag")
	r.awaitWell(t, 5)
	r.Raftup("configure", "--apiserver-arg", "event-ttl=7m").OK(t)
	for _, name := range trioNames {
		r.machines[name].Shell("grep -qa event-ttl=7m /proc/$(pidof kube-apiserver)/cmdline").OK(t)
	}
}

// joinBroken has a machine whose etcd cannot start, since another program has its port.
func (r *trio) joinBroken(t *testing.T) {
	joiner := r.machines["fir"]
	var taken net.Listener
	harness.Must(t, joiner.Network.Do(func() (err error) {
		taken, err = net.Listen("tcp4", ":2380")
		return err
	}))
	defer taken.Close()
	harness.Run(r.lab.Enroll(r.Cluster, "fir", "--control-plane")).Fails(t, "of one site")
	harness.Run(r.lab.Enroll(r.Cluster, "fir", "--control-plane", "--site", rackSubnet+".0/24")).Fails(t, "etcd")
	// With a vote for the joiner, etcd could not spare another.
	thaw := r.machines["birch"].Freeze(t)
	r.awaitWrite(t)
	thaw()
	harness.Eventually(t, "the joiner to be unenrolled", func() error { return r.Raftup("unenroll", "fir").Err() })
	if left := joiner.Shell("ls " + nodefs.AuthorityDir + " || pidof kube-apiserver etcd"); left.Code == 0 {
		t.Errorf("it keeps %s", left.Stdout)
	}
	r.awaitWell(t, 4)
}

func (r *trio) rebuild(t *testing.T) {
	r.machines["cedar"].Reinstall(t)
	r.awaitWrite(t)
	harness.Run(r.lab.Enroll(r.Cluster, "cedar")).OK(t)
	r.awaitWell(t, 4)
	r.awaitMembers(t)
}

func (r *trio) cutPower(t *testing.T) {
	r.Kubectl("create", "configmap", "last-words").OK(t)
	order := []string{"elm", "cedar", "ash", "birch"}
	for _, name := range order {
		r.machines[name].CutPower(t)
	}
	for _, name := range order {
		r.machines[name].Boot(t)
	}
	t.Logf("after the last machine's boot, the API took a write after %s", r.awaitWrite(t))
	r.Kubectl("get", "configmap", "last-words").OK(t)
	r.awaitWell(t, 4)
}
