package soak

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/test/harness"
)

// registers is how many ConfigMaps the clients share.
const registers = 3

// call reads a register or, with a next value, replaces the old one with it.
type call struct{ register, old, next string }

type outcome struct {
	value string
	// A write that has failed in another way than by a conflict may yet take effect, or never.
	conflict, unknown bool
}

// registerModel lets a write of unknown outcome take effect if it can. One that never did is put last, where it changes nothing that was seen.
var registerModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		parts := map[string][]porcupine.Operation{}
		for _, operation := range history {
			register := operation.Input.(call).register
			parts[register] = append(parts[register], operation)
		}
		return slices.Collect(maps.Values(parts))
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		switch asked, got := input.(call), output.(outcome); {
		case asked.next == "":
			return got.value == state, state
		case asked.old != state:
			return got.conflict || got.unknown, state
		default:
			return !got.conflict, asked.next
		}
	},
}

func TestTheModelRefusesALostWrite(t *testing.T) {
	write := porcupine.Operation{Input: call{next: "1"}, Output: outcome{}, Call: 1, Return: 2}
	for value, want := range map[string]bool{"1": true, "": false} {
		read := porcupine.Operation{Input: call{}, Output: outcome{value: value}, Call: 3, Return: 4}
		if porcupine.CheckOperations(registerModel, []porcupine.Operation{write, read}) != want {
			t.Errorf("reading %q after a write is not taken as %t", value, want)
		}
	}
}

// history is what several clients have seen. One goes by the kubeconfig, and one to each API server, even when that is cut off from the others.
type history struct {
	began   time.Time
	clients []corev1client.CoreV1Interface
	stop    func()

	mu         sync.Mutex
	operations []porcupine.Operation
}

func recordHistory(t *testing.T, c *harness.Cluster) *history {
	configs := []*rest.Config{c.REST}
	for _, node := range c.Spec(t).ControlPlanes() {
		configs = append(configs, c.Direct(t, node.Name))
	}
	for i := range registers {
		create(t, c.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: registerName(i)}})
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	h := &history{began: time.Now(), stop: func() { cancel(); running.Wait() }}
	t.Cleanup(h.stop)
	for id, config := range configs {
		client, err := corev1client.NewForConfig(config)
		harness.Must(t, err)
		h.clients = append(h.clients, client)
		running.Go(func() {
			for turn := 0; ctx.Err() == nil; turn++ {
				h.readAndWrite(ctx, client, id, turn)
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	return h
}

func registerName(turn int) string { return "register-" + strconv.Itoa(turn%registers) }

// readAndWrite writes each value once, so that a resource version stands for a value.
func (h *history) readAndWrite(ctx context.Context, client corev1client.CoreV1Interface, id, turn int) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	name, began := registerName(turn), h.now()
	register, err := client.ConfigMaps(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return
	}
	write := call{register: name, old: register.Data["value"], next: fmt.Sprint(id, "-", turn)}
	h.add(porcupine.Operation{ClientId: id, Input: call{register: name}, Output: outcome{value: write.old}, Call: began, Return: h.now()})

	register.Data, began = map[string]string{"value": write.next}, h.now()
	// A second try could meet the first one's write, and call that a conflict.
	err = client.RESTClient().Put().Namespace(register.Namespace).Resource("configmaps").Name(name).Body(register).MaxRetries(0).Do(ctx).Error()
	got, ended := outcome{conflict: apierrors.IsConflict(err)}, h.now()
	if got.unknown = err != nil && !got.conflict; got.unknown {
		ended = math.MaxInt64
	}
	h.add(porcupine.Operation{ClientId: id, Input: write, Output: got, Call: began, Return: ended})
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

func (h *history) add(operation porcupine.Operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, operation)
}

func (h *history) awaitServers(t *testing.T) {
	t.Helper()
	for _, client := range h.clients {
		harness.Eventually(t, "every API server", func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			return apistate.Ready(ctx, client.RESTClient())
		})
	}
}

func (h *history) requireLinearizable(t *testing.T) {
	h.stop()
	// Each register is read once more, so that no write goes unchecked.
	for id, client := range h.clients {
		for turn := range registers {
			h.readAndWrite(t.Context(), client, len(h.clients)+id, turn)
		}
	}
	var written, unknown int
	for _, operation := range h.operations {
		if got := operation.Output.(outcome); got.unknown {
			unknown++
		} else if operation.Input.(call).next != "" && !got.conflict {
			written++
		}
	}
	verdict := porcupine.CheckOperationsTimeout(registerModel, h.operations, time.Minute)
	t.Logf("%d operations, with %d acknowledged writes and %d of unknown outcome: %s", len(h.operations), written, unknown, verdict)
	if verdict != porcupine.Ok || written == 0 {
		t.Fatal("the history is not known to be linearizable")
	}
}
