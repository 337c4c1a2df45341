// Package service runs the long-lived parts of the keeper and the agent side by side.
package service

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	firstRetry   = 100 * time.Millisecond
	longestRetry = 15 * time.Second
)

// Service is one such part.
type Service struct {
	Name string
	// Run returns nil when its work is done. After an error it is called again.
	Run func(context.Context) error
}

// Run runs the services until each is done or ctx ends. One that fails disturbs no other.
func Run(ctx context.Context, services ...Service) {
	var group sync.WaitGroup
	for _, service := range services {
		group.Go(func() { service.retry(ctx) })
	}
	group.Wait()
}

func (s Service) retry(ctx context.Context) {
	for delay := firstRetry; ; delay = min(2*delay, longestRetry) {
		began := time.Now()
		err := s.Run(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if time.Since(began) > time.Minute {
			delay = firstRetry
		}
		slog.Error("service failed", "service", s.Name, "error", err, "retryIn", delay)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// Every returns a service that does its work at once, and then at intervals.
func Every(interval time.Duration, name string, work func(context.Context) error) Service {
	return Service{name, func(ctx context.Context) error {
		for {
			if err := work(ctx); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(interval):
			}
		}
	}}
}

// RotateLogs returns a service that keeps the programs' logs small.
func RotateLogs[Program interface{ RotateLog() error }](programs ...Program) Service {
	return Every(5*time.Second, "log rotation", func(context.Context) error {
		for _, program := range programs {
			if err := program.RotateLog(); err != nil {
				slog.Error("cannot rotate a log", "error", err)
			}
		}
		return nil
	})
}

// Wake has a service that sleeps on a channel with room for one look again, unless it is about to.
func Wake(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

// AtEachWake does work now and after each Wake of sleeper, until it fails or ctx ends.
func AtEachWake(ctx context.Context, sleeper <-chan struct{}, work func() error) error {
	for {
		if err := work(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-sleeper:
		}
	}
}

// Condition is something that can be waited for.
type Condition func(context.Context) bool

// After delays a service's work until each condition has held.
func After(run func(context.Context) error, conditions ...Condition) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, condition := range conditions {
			if err := Await(ctx, condition); err != nil {
				return err
			}
		}
		return run(ctx)
	}
}

// Await polls until ready reports true. It polls often at first, when a start is
// being waited for, and less once something is evidently down. It also leaves a
// server that stays slow to answer half of the time to get on with starting.
func Await(ctx context.Context, ready Condition) error {
	for began := time.Now(); ; {
		asked := time.Now()
		if ready(ctx) {
			return nil
		}
		pause := min(20*time.Millisecond+time.Since(began)/100, time.Second) + min(time.Since(asked), time.Since(began)/20, 10*time.Second)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
