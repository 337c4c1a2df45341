package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/test/harness"
)

// The ledger writes each number to a folder, an ext4 volume and a block volume,
// and then acknowledges it. It never syncs, so its last writes are in the kernel.
// When it starts, it notes what it finds.
const ledgerManifest = `
apiVersion: v1
kind: Service
metadata: {name: ledger}
spec:
  type: NodePort
  selector: {app: ledger}
  ports: [{port: 8080, nodePort: 30080}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: ` + harness.Busybox + `
          command:
            - sh
            - -c
            - |
              touch /plain/log /sized/log
              n=$(tail -n1 /plain/log)
              echo $n $(tail -n1 /sized/log) $(head -n1 /dev/ledger | head -c20 | tr -dc 0-9) >/tmp/found
              httpd -p 8080 -h /tmp
              while n=$((n+1)); do
                echo $n >>/plain/log && echo $n >>/sized/log && echo $n >/dev/ledger && echo $n
                usleep 20000
              done
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}
          volumeMounts: [{name: plain, mountPath: /plain}, {name: sized, mountPath: /sized}]
          volumeDevices: [{name: block, devicePath: /dev/ledger}]
  volumeClaimTemplates:
    - metadata: {name: plain}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    - metadata: {name: sized}
      spec: {storageClassName: sized, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    - metadata: {name: block}
      spec: {storageClassName: sized, volumeMode: Block, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func ledgerPod() *corev1.Pod { return harness.Pod("default", "ledger-0", "", "") }

// acknowledged is the last number that the ledger has printed.
func acknowledged(t *testing.T, c *harness.Cluster) (number int) {
	t.Helper()
	harness.Eventually(t, "the ledger's first write", func() (err error) {
		number, err = strconv.Atoi(strings.TrimSpace(c.Kubectl("logs", "ledger-0", "--tail=1").Stdout))
		return err
	})
	return number
}

// writeObjects creates numbered ConfigMaps until stop is called, and counts those that the API has acknowledged.
func writeObjects(t *testing.T, c *harness.Cluster) (count *atomic.Int64, stop func()) {
	count = new(atomic.Int64)
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for !stopped.Load() {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("entry-", count.Load()+1)}}
			if _, err := c.Client.CoreV1().ConfigMaps("default").Create(t.Context(), object, metav1.CreateOptions{}); err != nil {
				t.Errorf("a write failed around the snapshot: %v", err)
				return
			}
			count.Add(1)
		}
	})
	stop = func() { stopped.Store(true); writer.Wait() }
	t.Cleanup(stop)
	harness.Eventually(t, "some objects", func() error { return harness.Contains(fmt.Sprint(count.Load() > 5), "true") })
	return count, stop
}

// expectLedger checks a clone that create has just returned, so it waits for no pod.
func expectLedger(t *testing.T, c *harness.Cluster, writes int) {
	t.Helper()
	var plain, sized, block int
	found := c.Exec(ledgerPod(), "cat /tmp/found").OK(t)
	if _, err := fmt.Sscan(found, &plain, &sized, &block); err != nil || block < writes || plain < sized || sized < block || plain > block+1 {
		t.Fatalf("%s found %q: want one instant, after write %d", c.Name, found, writes)
	}
	c.Exec(ledgerPod(), fmt.Sprintf("seq %d >/tmp/want; for v in plain sized; do head -n%[1]d /$v/log | cmp - /tmp/want || exit; done", writes)).OK(t)
}

func expectServing(t *testing.T, c *harness.Cluster) {
	t.Helper()
	port, want := c.Spec(t).Ports[0], c.Exec(ledgerPod(), "cat /tmp/name").OK(t)
	harness.Eventually(t, "the published port of "+c.Name, func() error {
		response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/name", port.HostPort))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return harness.Contains(string(body), want)
	})
}

func TestLongSnapshot(t *testing.T) {
	t.Parallel()
	hostFolder := t.TempDir()
	origin := harness.Create(t, "--workers", "1", "--disable", "metrics-server", "--port", "0.0.0.0:"+harness.FreePort(t)+":30080", "--mount", hostFolder+":/mnt/host")
	harness.Must(t, os.WriteFile(filepath.Join(hostFolder, "marker"), nil, 0o644))
	origin.LoadBusybox(t)
	origin.Apply("default", ledgerManifest).OK(t)
	origin.AwaitPod(t, ledgerPod(), harness.Ready)
	t.Run("a save that fails leaves the cluster running", func(t *testing.T) { testFailedSaves(t, origin) })

	count, stopWriting := writeObjects(t, origin)
	writes, objects := acknowledged(t, origin), count.Load()
	saved := origin.Raftup("snapshot", "save", "seeded")
	saved.OK(t)
	stopWriting()
	harness.Must(t, harness.Contains(saved.Stderr, "mounted host folders are not captured: "+strconv.Quote(hostFolder)))
	origin.Raftup("snapshot", "save", "seeded").Fails(t, "exists already")
	listed := harness.DecodeJSON[[]snapshot.Summary](t, harness.Raftup("snapshot", "list", "-o", "json"))
	listed = slices.DeleteFunc(listed, func(summary snapshot.Summary) bool { return summary.Cluster != origin.Name })
	if len(listed) != 1 || listed[0].Name != "seeded" || listed[0].ImageBytes == 0 || listed[0].DataBytes > 300<<20 {
		t.Errorf("want one snapshot, with images and sparse volumes, got %+v", listed)
	}
	// Other tests' drafts come and go.
	harness.Eventually(t, "the killed save's draft to go", func() error {
		if drafts, _ := filepath.Glob(harness.Home().SnapshotsDir() + "/.*"); len(drafts) > 0 {
			return fmt.Errorf("there are %q", drafts)
		}
		return nil
	})

	secrets := needles{}
	secrets.addKeyFiles(t, origin.Folder)
	secrets.addPEM(t, "operator", secretData(t, origin, "raftup-system", "raftup-operator-certificates", "tls.key"))
	secrets.expectNoneIn(t, filepath.Join(harness.Home().SnapshotsDir(), "seeded"))

	clones := cloneAtOnce(t, "seeded", 2)
	for _, clone := range clones {
		expectLedger(t, clone, writes)
		for entry := range objects {
			_, err := clone.Client.CoreV1().ConfigMaps("default").Get(t.Context(), fmt.Sprint("entry-", entry+1), metav1.GetOptions{})
			harness.Must(t, err)
		}
		clone.Shell("worker-1", "test ! -e /mnt/host/marker").OK(t)
		if port := clone.Spec(t).Ports[0]; !port.Address.IsLoopback() {
			t.Errorf("%s publishes %+v", clone.Name, port)
		}
	}
	expectDivergence(t, append(clones, origin))
	if pod := origin.AwaitPod(t, ledgerPod(), harness.Ready); pod.Status.ContainerStatuses[0].RestartCount > 0 || acknowledged(t, origin) <= writes {
		t.Errorf("the origin's ledger has not simply gone on: %s", &pod.Status)
	}

	// A new pod shows that a clone's images are still whole.
	clones[0].Raftup("delete").OK(t)
	origin.Raftup("delete").OK(t)
	harness.Raftup("snapshot", "delete", "seeded").OK(t)
	harness.Raftup("create", "--name", origin.Name, "--from", "seeded").Fails(t, "no snapshot or file")
	clones[1].RunPod(t, harness.Pod("default", "later", "worker-1", harness.Idle))
	t.Run("a file of a stopped cluster is restored elsewhere", func(t *testing.T) { testSnapshotFile(t, clones[1]) })
}

func cloneAtOnce(t *testing.T, from string, count int) (clones []*harness.Cluster) {
	names, results := make([]string, count), make([]harness.Result, count)
	var creates sync.WaitGroup
	for i := range names {
		names[i] = harness.NewName(t)
		creates.Go(func() { results[i] = harness.Raftup("create", "--name", names[i], "--from", from) })
	}
	creates.Wait()
	for i, result := range results {
		if result.OK(t); strings.Contains(result.Stderr, "not ready here") {
			t.Error(result)
		}
		clones = append(clones, harness.Attach(t, names[i]))
	}
	return clones
}

// expectDivergence writes each cluster's name into it, and finds no other there.
func expectDivergence(t *testing.T, clusters []*harness.Cluster) {
	t.Helper()
	for _, c := range clusters {
		c.Exec(ledgerPod(), fmt.Sprintf("for v in plain sized tmp; do echo %s >>/$v/name; done", c.Name)).OK(t)
		c.Kubectl("create", "serviceaccount", c.Name).OK(t)
	}
	for _, c := range clusters {
		if got := c.Exec(ledgerPod(), "cat /plain/name /sized/name").OK(t); got != c.Name+"\n"+c.Name {
			t.Errorf("the volumes of %s hold %q", c.Name, got)
		}
		if got := c.Kubectl("get", "serviceaccounts", "-o", "jsonpath={.items[*].metadata.name}").OK(t); got != "default "+c.Name {
			t.Errorf("%s has the ServiceAccounts %q", c.Name, got)
		}
		expectServing(t, c)
	}
}
