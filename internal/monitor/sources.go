package monitor

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/monitor/state"
)

const (
	// onceTimeout is how long a single collection waits for the first lists.
	onceTimeout = 2 * time.Minute
	// maxFailure is how much the history keeps of why a source is silent.
	maxFailure = 500
)

// sourceStatus says how the watch on one kind is doing.
type sourceStatus struct {
	synced bool
	// counted is set once the history has had a census.
	counted bool
	// absent is set for Slurm's kinds where there is no Slurm.
	absent bool
	// failure is the last request's error, and failures how many failed in a row.
	failure  error
	failures int
}

func (s *sourceStatus) up() bool { return s.synced && s.failure == nil }

// Synced implements state.Observer.
func (c *collector) Synced(kind state.Kind) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.sources[kind].synced = true
	c.census(kind, time.Now())
	c.signalProgress()
}

// Reached implements state.Observer. It logs when a source begins or ceases to fail.
func (c *collector) Reached(kind state.Kind, err error) {
	c.mutex.Lock()
	source := c.sources[kind]
	before := source.failure
	if source.failure, source.failures = err, source.failures+1; err == nil {
		source.failures = 0
	}
	c.signalProgress()
	c.mutex.Unlock()
	switch {
	case err != nil && (before == nil || apierrors.IsForbidden(err) != apierrors.IsForbidden(before)):
		c.config.Log.Warn("cannot read a source, and keeps trying", "source", kind, "cause", err)
	case err == nil && before != nil:
		c.config.Log.Info("a source answers again", "source", kind)
	}
}

func (c *collector) signalProgress() {
	select {
	case c.progress <- struct{}{}:
	default:
	}
}

// failures says why each source is silent, and is empty for one that answers. It leaves out those that have yet to do either.
func (c *collector) failures() map[state.Kind]string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	failures := map[state.Kind]string{}
	for kind, source := range c.sources {
		if source.failure != nil {
			failures[kind] = printable.Brief(source.failure.Error(), maxFailure)
		} else if source.synced {
			failures[kind] = ""
		}
	}
	return failures
}

// awaitSources waits until the first snapshot would be as complete as it can get.
func (c *collector) awaitSources(ctx context.Context) error {
	var timeout <-chan time.Time
	if c.config.Once {
		timeout = time.After(onceTimeout)
	}
	for {
		if settled, err := c.settled(); settled || err != nil {
			return err
		}
		select {
		case <-c.progress:
		case <-timeout:
			return fmt.Errorf("the sources gave no complete answer within %s", onceTimeout)
		case <-ctx.Done():
			if c.config.Once {
				return context.Cause(ctx)
			}
			return nil
		}
	}
}

// settled waits for pods, but goes on without another source that has failed.
func (c *collector) settled() (bool, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	pods := c.sources[state.KindPod]
	if apierrors.IsUnauthorized(pods.failure) {
		return false, fmt.Errorf("the API server refuses these credentials, so renew the kubeconfig: %w", pods.failure)
	}
	if apierrors.IsForbidden(pods.failure) {
		return false, pods.failure
	}
	if c.config.Once && pods.failures > c.config.Retries {
		return false, fmt.Errorf("cannot list pods: %w", pods.failure)
	}
	for kind, source := range c.sources {
		// After an outage of the API server, pods and nodes come back one by one.
		hasRows := kind == state.KindPod || kind == state.KindNode
		givenUp := source.absent || apierrors.IsForbidden(source.failure) || !hasRows && source.failure != nil
		if !source.up() && !givenUp {
			return false, nil
		}
	}
	return true, nil
}
