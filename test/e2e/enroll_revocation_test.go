package e2e

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func (f *fleet) credentials(machine string) identity.CredentialsDir {
	return identity.CredentialsDir(f.machines[machine].Root + nodefs.CredentialsDir)
}

func (f *fleet) checkReinstalledIsRevoked(t *testing.T) {
	cedar, old := f.machines["cedar"], copyCredentials(t, f.Cluster, "cedar", f.credentials("cedar"))
	old.requireEverywhere(t, http.StatusOK)
	asPod := rest.AnonymousClientConfig(f.REST)
	asPod.BearerToken = f.Exec(f.pods["cedar"], "cat /var/run/secrets/kubernetes.io/serviceaccount/token").OK(t)

	cedar.PowerOff(t)
	for _, dir := range []string{nodefs.StateDir, nodefs.KubeletDir, "/opt/raftup", "/var/log/pods"} {
		harness.Must(t, os.RemoveAll(cedar.Root+dir))
	}
	harness.Must(t, cedar.Network.Do(func() error {
		return exec.Command("sh", "-c", "ip link delete raftup0 && ip route flush type unreachable && ip route flush root "+f.Spec(t).Network.Pods.String()+" && nft flush ruleset").Run()
	}))
	cedar.PowerOn(t)
	harness.Run(f.lab.Enroll(f.Cluster, "cedar")).OK(t)
	old.requireEverywhere(t, http.StatusForbidden)
	old.requireNoRenewal(t)
	if _, err := kubernetes.NewForConfigOrDie(asPod).CoreV1().Pods(f.namespace).List(t.Context(), metav1.ListOptions{}); !apierrors.IsUnauthorized(err) {
		t.Errorf("the token of a pod of the old machine got %v", err)
	}

	heir := copyCredentials(t, f.Cluster, "cedar", f.credentials("cedar"))
	heir.requireEverywhere(t, http.StatusOK)
	f.Raftup("unenroll", "cedar").OK(t)
	heir.requireEverywhere(t, http.StatusForbidden)
}

// checkUnnamedCertificates leaves the cluster as raftup 0.1.0 did: with no list, and with certificates that name no key.
func (f *fleet) checkUnnamedCertificates(t *testing.T) {
	keys := identity.AuthorityDir(f.Folder.AuthorityDir())
	authority, err := keys.Cluster()
	harness.Must(t, err)
	old := map[string]*copiedCredentials{}
	for _, name := range []string{"ash", "birch"} {
		f.machines[name].PowerOff(t)
		for purpose, subject := range map[identity.Purpose]pki.Subject{
			identity.ForKubelet: {User: "system:node:" + name, Groups: []string{"system:nodes"}},
			identity.ForProxy:   {User: "system:kube-proxy"},
			identity.ForAgent:   {User: identity.AgentPrefix + name, Groups: []string{identity.AgentGroup}},
		} {
			pair, err := authority.Issue(subject, time.Now(), identity.LeafLifetime)
			harness.Must(t, err)
			harness.Must(t, pair.Write(f.credentials(name).Pair(purpose)))
		}
		old[name] = copyCredentials(t, f.Cluster, name, f.credentials(name))
	}
	f.Raftup("stop").OK(t)
	harness.Must(t, disk.RemoveTree(revocation.File(keys)))
	f.Raftup("start").OK(t)
	old["ash"].requireEverywhere(t, http.StatusOK)

	f.Raftup("unenroll", "ash", "--force", "--ssh-port", "1").OK(t)
	old["ash"].requireEverywhere(t, http.StatusForbidden, identity.ForKubelet, identity.ForAgent)
	old["birch"].requireEverywhere(t, http.StatusOK)
	if t.Failed() {
		return
	}

	// Once the last machine has new ones, nobody needs kube-proxy's any more.
	f.machines["birch"].PowerOn(t)
	f.machines["birch"].Shell("ip link delete raftup0 && " + nodefs.Executable + " machine start").OK(t)
	harness.Eventually(t, "birch to give up its certificates", func() error {
		_, err := clientWith(f.Cluster, old["ash"].dir.Pair(identity.ForProxy)).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		if err == nil {
			return errors.New("kube-proxy's certificate still counts")
		}
		return nil
	})
	old["ash"].requireEverywhere(t, http.StatusForbidden)
	f.AwaitOutput(t, f.RunPod(t, harness.Pod(f.namespace, "later", "birch", harness.Idle)), "nslookup kubernetes.default.svc.cluster.local", f.Spec(t).Network.APIService().String())
}
