package soak

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func TestFaults(t *testing.T) {
	t.Log("seed", *seed)
	random, disk := dice(t), harness.NewStateDisk(t, 4<<30)
	v := victim{harness.Create(t, "--workers", strconv.Itoa(max(*workers, 1)), "--port", fmt.Sprint(storePort, ":", storeNodePort)), disk}
	harness.RecordCgroup(t, v.Folder)
	startStore(t, v.Cluster, storeNode)
	v.Kubectl("create", "service", "nodeport", "store", "--tcp=80:80", fmt.Sprint("--node-port=", storeNodePort)).OK(t)
	writers := []*writer{apiWriter(v.Cluster)}
	for _, file := range storeFiles {
		writers = append(writers, volumeWriter(file))
	}
	for _, w := range writers {
		w.start(t)
	}
	probes := 0
	awaitHealth := func(t *testing.T) {
		awaitNodes(t, v.Cluster)
		for _, w := range writers {
			w.awaitWrites(t)
		}
		probes++
		awaitNewWork(t, v.Cluster, fmt.Sprint("probe-", probes))
		awaitAddons(t, v.Cluster)
	}
	awaitHealth(t)

	var healed []time.Duration
	faults := v.faults()
	for range *rounds {
		for _, index := range random.Perm(len(faults)) {
			passed := t.Run(faults[index].name, func(t *testing.T) {
				random := dice(t)
				// So the fault strikes while pods and volumes are being deleted.
				clearNewWork(t, v.Cluster)
				time.Sleep(between(random, 0, 2*time.Second))
				faults[index].apply(t, random)
				began := time.Now()
				awaitHealth(t)
				healed = append(healed, time.Since(began))
				t.Logf("healed in %.0f s", time.Since(began).Seconds())
				for _, w := range writers {
					w.requireNothingLost(t)
				}
			})
			if !passed {
				return
			}
		}
	}
	clearNewWork(t, v.Cluster)
	awaitOnlyTheStore(t, v.Cluster)
	logTimes(t, "faults healed", healed)
	for _, w := range writers {
		count, _ := w.progress()
		t.Logf("%s: %d writes acknowledged", w.name, count)
	}
}

// awaitOnlyTheStore waits until the probes' pods and volumes are gone, from the API and from the nodes.
func awaitOnlyTheStore(t *testing.T, c *harness.Cluster) {
	t.Helper()
	awaitAPI(t, "the probes to be gone", func(ctx context.Context) error {
		pods, podsErr := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		volumes, volumesErr := c.Client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
		data, dataErr := filepath.Glob(c.Folder.Node("*").Path(nodefs.StateDir + "/volumes/*"))
		if err := errors.Join(podsErr, volumesErr, dataErr); err != nil {
			return err
		}
		if len(pods.Items) != 1 || len(volumes.Items) != len(storeFiles) || len(data) != len(storeFiles) {
			return fmt.Errorf("there are %d pods, %d PersistentVolumes and the data %q", len(pods.Items), len(volumes.Items), data)
		}
		return nil
	})
}
