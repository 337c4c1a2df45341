// Package diskguard evicts a sandbox's pod that is filling the host's disk. The kubelets would notice only
// every ten seconds, and since they all share that disk, each of them would then evict a pod of its own.
package diskguard

import (
	"context"
	"log/slog"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
)

const (
	// step is how much room must go before the guard looks for who took it.
	step = 32 << 20
	// memory is how long ago that may have begun. A pod that needs longer is left to the kubelet.
	memory = 10 * time.Second
	// closeLook keeps the fastest writer from getting through disk.GuardedRoom between two looks.
	closeLook = 25 * time.Millisecond
)

// sample is the room on the disk, and what each pod had written by then.
type sample struct {
	at   time.Time
	room int64
	pods map[types.UID]writer
}

// Run guards the node's disk until ctx ends.
func Run(ctx context.Context, api corev1client.CoreV1Interface, node string) error {
	var last *sample
	for {
		room, err := disk.Room(nodefs.StateDir)
		switch {
		case err != nil:
			return err
		case room >= disk.ShortRoom:
			last = nil
		case last == nil || time.Since(last.at) > memory || max(last.room-room, room-last.room) >= step:
			now := &sample{at: time.Now(), room: room, pods: writers()}
			if suspects := now.fillersSince(last); len(suspects) > 0 {
				now.evictIfGuilty(ctx, api, node, suspects, last)
			}
			last = now
		}
		pause := disk.TimeToFill(room-disk.ShortRoom, closeLook)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// evictIfGuilty suspends the suspects, and evicts them only if that slows the loss of room.
// A pod's count includes rewrites, and writes to reserved room and to other disks.
func (s *sample) evictIfGuilty(ctx context.Context, api corev1client.CoreV1Interface, node string, suspects []types.UID, last *sample) {
	for _, uid := range suspects {
		s.pods[uid].signal(syscall.SIGSTOP)
		defer s.pods[uid].signal(syscall.SIGCONT)
	}
	time.Sleep(closeLook)
	elapsed := s.at.Sub(last.at)
	trial := max(elapsed/4, 4*closeLook)
	before, _ := disk.Room(nodefs.StateDir) // Run has just read it.
	time.Sleep(trial)
	after, _ := disk.Room(nodefs.StateDir)
	if float64(before-after)/trial.Seconds() > float64(last.room-s.room)/elapsed.Seconds()/2 {
		return
	}
	for _, uid := range suspects {
		if err := evict(ctx, api, node, uid, after); err != nil {
			slog.Error("cannot evict a pod that fills the disk", "pod", uid, "error", err)
		}
	}
}

// fillersSince returns the pods that have had a large share in taking the disk's guarded room.
func (s *sample) fillersSince(last *sample) (fillers []types.UID) {
	if last == nil || s.room >= disk.GuardedRoom || last.room-s.room < step {
		return nil
	}
	for uid, pod := range s.pods {
		if pod.written-last.pods[uid].written >= (last.room-s.room)/4 {
			fillers = append(fillers, uid)
		}
	}
	return fillers
}
