package database

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/agentapi"
)

// silencePatience is the wait for those that do not answer, while the network of a machine that has just booted comes up.
const silencePatience = 10 * time.Second

// awaitNoLaterEpoch holds etcd back while another control plane has begun again. Two machines that missed
// that would have a quorum of the old data, and acknowledge writes that are then set aside. The leader ends the wait.
func (m *Member) awaitNoLaterEpoch(ctx context.Context) error {
	if !m.MayBeBehind {
		return nil
	}
	told := false
	for began := time.Now(); ; {
		epochs := m.askEpochs(ctx)
		isBehind := slices.ContainsFunc(epochs, func(epoch int) bool { return epoch > m.Self.Epoch })
		if !isBehind && (len(epochs) >= len(m.ControlPlanes())-1 || time.Since(began) > silencePatience) {
			m.MayBeBehind = false
			return nil
		} else if isBehind && !told {
			told = true
			slog.Info("not starting etcd, since the cluster has been restored or recovered without this member")
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(retryInterval):
		}
	}
}

// askEpochs returns those of the other control planes that answer.
func (m *Member) askEpochs(ctx context.Context) (epochs []int) {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, address := range m.ControlPlanes() {
		if address == m.Self.Address {
			continue
		}
		asking.Go(func() {
			if epoch, err := ask(ctx, m, address, agentapi.AskEpoch, rpc.Nothing{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				epochs = append(epochs, epoch)
			}
		})
	}
	asking.Wait()
	return epochs
}
