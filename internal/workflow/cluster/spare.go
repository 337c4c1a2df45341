package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/workflow/config"
)

const (
	// MaxSpares is far more than a computer has memory for.
	MaxSpares = 64
	// RefillCommand, after `raftup spare`, calls Refill.
	RefillCommand = "refill"
	// spareWeight is a starting spare's share of a busy CPU, in percent of the usual one.
	spareWeight = 10
	// settleLimit bounds the wait for pods that are starting.
	settleLimit = 20 * time.Second
)

// AddSpare starts a cluster and pauses it, for a later Create with the same request.
func AddSpare(ctx context.Context, state home.Home, request *config.Request, source Source, report *progress.Reporter) (slot home.Slot, err error) {
	if source.Name == "-" {
		return slot, errors.New("a spare is replaced from its snapshot, so --from must name a stored one or a file")
	}
	wanted, err := recipeOf(state, request, source)
	if err != nil {
		return slot, err
	}
	slot, unlock, err := newSlot(ctx, state, wanted)
	if err != nil {
		return slot, err
	}
	defer unlock()
	spare := wanted.request()
	spare.Timeout, spare.MissingFolders = request.Timeout, request.MissingFolders
	if err := makeSpare(ctx, slot, spare, Source{Name: wanted.From}, report); err != nil {
		ctx, cancel := patience.Afterwards(ctx)
		defer cancel()
		return slot, errors.Join(err, removeSlot(ctx, slot, report))
	}
	return slot, nil
}

func newSlot(ctx context.Context, state home.Home, wanted recipe) (slot home.Slot, unlock func(), err error) {
	unlockHome, err := state.Lock(ctx)
	if err != nil {
		return slot, nil, err
	}
	defer unlockHome()
	if slots, _ := state.Slots(); len(slots) >= MaxSpares {
		return slot, nil, fmt.Errorf("there are at most %d spares: remove some with `raftup spare remove`", MaxSpares)
	}
	slot = home.Slot{Home: state, ID: strings.ToLower(rand.Text()[:6])}
	if err := disk.MakeFolder(slot.Dir(), 0o700); err != nil {
		return slot, nil, err
	}
	if unlock, err = disk.Lock(ctx, slot.Dir()); err != nil {
		return slot, nil, err
	}
	if err := disk.WriteJSON(slot.RecipeFile(), wanted); err != nil {
		defer unlock()
		return slot, nil, errors.Join(err, disk.Discard(slot.Dir()))
	}
	return slot, unlock, nil
}

// withSlot does work while it holds a slot's lock, unless the slot has gone.
func withSlot(ctx context.Context, slot home.Slot, work func() error) error {
	unlock, err := disk.Lock(ctx, slot.Dir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// Refill gives a slot a new spare, unless it has one that is ready, or has been removed.
func Refill(ctx context.Context, slot home.Slot, report *progress.Reporter) error {
	return withSlot(ctx, slot, func() error {
		if _, ready := stampOf(slot); ready {
			return nil
		}
		wanted, err := loadRecipe(slot)
		if err != nil {
			return err
		} else if err := discardSpare(ctx, slot, report); err != nil {
			return err
		}
		return makeSpare(ctx, slot, wanted.request(), Source{Name: wanted.From}, report)
	})
}

func makeSpare(ctx context.Context, slot home.Slot, request *config.Request, source Source, report *progress.Reporter) (err error) {
	c := newCreation(slot.Spare(), request, report)
	if c.recipe, err = recipeOf(slot.Home, request, source); err != nil {
		return err
	}
	cold := c.coldStart(source)
	defer cold.close()
	if err := report.Run(ctx, slices.Concat(cold.checks, []progress.Step{{Run: c.checkSpareReach}}, c.preparations())...); err != nil {
		return err
	}
	return c.claimAndFinish(ctx, cold.steps, c.shelvingSteps(c.stamp()))
}

// shelvingSteps end the making of a spare.
func (c *creation) shelvingSteps(stamp string) []progress.Step {
	return []progress.Step{
		{Title: "Waiting for the add-ons", Run: c.awaitStartedPods},
		{Run: c.markComplete},
		{Title: "Pausing", Run: func(ctx context.Context) error { return c.Pause(ctx, 0) }},
		{Run: func(context.Context) error { return c.weigh(100) }},
		{Run: func(context.Context) error { return os.WriteFile(c.Folder.StampFile(), []byte(stamp), 0o600) }},
	}
}

// awaitStartedPods keeps a pause out of a container's start, which would time out in it.
func (c *creation) awaitStartedPods(ctx context.Context) error {
	api, err := APIClient(c.Folder)
	if err != nil || !c.hasNetwork() {
		return err
	}
	// Pods that cannot start are left as they are.
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, settleLimit, true, func(ctx context.Context) (bool, error) { return podsHaveStarted(ctx, api), nil })
	return context.Cause(ctx)
}

func podsHaveStarted(ctx context.Context, api kubernetes.Interface) bool {
	deployments, deploymentsErr := api.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
	pending, err := api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodPending), Limit: 1})
	if deploymentsErr != nil || err != nil || len(pending.Items) > 0 {
		return false
	}
	for _, deployment := range deployments.Items {
		if isAddon(deployment) && deployment.Status.Replicas < *deployment.Spec.Replicas {
			return false
		}
	}
	return true
}

// RemoveSpare waits for one that is starting. A slot that has gone is no error.
func RemoveSpare(ctx context.Context, slot home.Slot, report *progress.Reporter) error {
	return withSlot(ctx, slot, func() error { return removeSlot(ctx, slot, report) })
}

func removeSlot(ctx context.Context, slot home.Slot, report *progress.Reporter) error {
	if err := discardSpare(ctx, slot, report); err != nil {
		return err
	}
	unlock, err := slot.Home.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	err = disk.Discard(slot.Dir())
	_ = os.Remove(slot.Home.SparesDir()) // It stays for other slots.
	return err
}

// discardSpare keeps nothing, since nobody has used it.
func discardSpare(ctx context.Context, slot home.Slot, report *progress.Reporter) error {
	c := &Cluster{Folder: slot.Spare(), report: report}
	if _, err := os.Lstat(c.Folder.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return report.Run(ctx,
		progress.Step{Run: c.thaw},
		progress.Step{Run: func(ctx context.Context) error { return c.halt(ctx, syscall.SIGKILL) }},
		progress.Step{Run: c.removeFolder},
		progress.Step{Run: func(ctx context.Context) error { return pruneReleases(ctx, slot.Home) }},
	)
}
