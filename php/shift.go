package php

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/host"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/outage"
	"github.com/errand/errand/internal/phpqueue"
	"github.com/errand/errand/internal/pool"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/internal/worker"
	"github.com/errand/errand/store"
)

// shift is a worker's work with one set of the application's settings.
type shift struct {
	*Worker
	*crew
	hello *hello
	link  *outage.Link // to Errand's own store
	feed  *phpqueue.Feed
	quota *quota
	tally tally
}

// begin boots the application and connects to its queue.
func begin(ctx context.Context, w *Worker, st store.Store, q *quota, t *trouble) (*shift, error) {
	first, h, err := w.boot(ctx)
	if err != nil {
		return nil, err
	}
	connection, err := phpqueue.Open(ctx, h.Settings)
	if err != nil {
		first.Retire()
		return nil, err
	}
	t.over()
	s := &shift{Worker: w, crew: newCrew(w, t), hello: h, link: &outage.Link{Store: st, Log: w.Log}, quota: q}
	s.members.Return(first, false)
	s.feed = &phpqueue.Feed{Store: st, Connection: connection, Task: taskOf(w.Name, h.Settings), Queues: h.Queues, Open: s.open, Turn: s.turn}
	return s, nil
}

// taskOf names the task of an application's jobs. The digest keeps apart applications whose folders
// have one name, and leaves out the server, which may move.
func taskOf(name string, s phpqueue.Settings) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", []string{s.Connection, s.Address.Database, s.Table}))
	return fmt.Sprintf("%.200s-%x%s", name, digest[:2], job.PHPSuffix)
}

func (s *shift) open(queue string) bool {
	return !s.isHeld(queue) && !s.quota.spent() && (s.Paused == nil || !s.Paused.Load())
}

// turn keeps writes to SQLite between two jobs. A job's own transaction there fails at once if it
// meets another writer, which under a single stock worker it never does.
func (s *shift) turn(ctx context.Context) (done func()) {
	if s.hello.Settings.Address.Scheme == "sqlite" && s.Concurrency == 1 {
		ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
		defer cancel()
		if s.slots.Acquire(ctx, 1) == nil {
			return func() { s.slots.Release(1) }
		}
	}
	return func() {}
}

// work returns [errand.ErrRestart] when a new shift is to follow, unless the worker has retired.
func (s *shift) work(ctx context.Context) error {
	ended, end := context.WithCancel(s.Retire)
	defer end()
	s.start = func(ctx context.Context) (*pool.Member, error) {
		m, h, err := s.boot(ctx)
		if err == nil && !h.sameQueues(s.hello) {
			s.Log.Info("the application's queue settings have changed")
			end()
		}
		return m, err
	}
	var names []string
	for _, q := range s.hello.Queues {
		names = append(names, q.Name)
	}
	// A job is ended when its lease cannot be renewed, so that outlasts what a stock reservation does,
	// such as a backup that locks the tables.
	const longestLease = 90 * time.Second
	lease := cmp.Or(s.Lease, min(max(time.Duration(s.hello.Settings.RetryAfter)*time.Second, 5*time.Second), longestLease))
	if s.hello.Settings.NeverLapse {
		lease = cmp.Or(s.Lease, longestLease)
	}
	s.Log.Info("working", "application", s.hello.Framework, "connection", s.hello.Settings.Connection, "at", s.hello.Settings.Address.String(), "queues", names, "concurrency", s.Concurrency)

	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var chores sync.WaitGroup
	chores.Go(func() { s.countLoop(background) })
	s.warmUp(ctx)
	chores.Go(func() { s.lookLoop(background, s.announce) })
	retried := worker.New(worker.Config{
		Link: s.link, Changed: func() {}, Queues: names, Concurrency: 1, Lease: errand.DefaultLease, StopWhenEmpty: s.StopWhenEmpty,
		Handlers: map[string]*worker.Handler{s.feed.Task: {Run: s.forward, Tries: errand.DefaultTries, Backoff: worker.GrowingBackoff}},
	})
	var retriedErr error
	if s.StopWhenEmpty {
		retriedErr = retried.Run(ctx, ctx)
	} else {
		chores.Go(func() { retriedErr = retried.Run(background, s.Hurry) })
	}
	err := host.Run(ctx, host.Config{
		Link: s.link, Name: s.Name, Records: s.records(), Lease: min(lease, errand.DefaultLease), Grace: cmp.Or(s.Grace, math.MaxInt64), Hurry: s.Hurry.Done(),
		StopWhenEmpty: s.StopWhenEmpty, Retire: ended, Successor: func() {}, Hasten: &wake.Hub{},
		Workers: []worker.Config{{
			Link: &outage.Link{Store: s.feed, Log: s.Log.With("at", s.hello.Settings.Address.String())}, Queues: names, Concurrency: s.Concurrency, Lease: lease,
			Handlers: map[string]*worker.Handler{s.feed.Task: {Run: s.handle}},
		}},
	})
	stop()
	chores.Wait()
	s.members.Close()
	return errors.Join(err, retriedErr, s.feed.Connection.Close())
}

// forward hands the application a job that has been retried in Errand's failed list.
func (s *shift) forward(ctx context.Context, j *worker.Run) error {
	i := slices.IndexFunc(s.hello.Queues, func(q phpqueue.Queue) bool { return q.Name == j.Queue })
	return s.feed.Connection.Push(ctx, s.hello.Queues[i], j.Stored.Payload)
}
