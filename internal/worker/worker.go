// Package worker claims jobs, runs their handlers, keeps their leases and stores their results.
//
// Four loops share one locked state, each in its own file: claim.go fetches work, settle.go writes
// results and renewals, watch.go keeps time, and housekeep.go announces the worker and tidies up.
// run.go starts handlers, and outcome.go decides what their results mean.
package worker

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// Handler runs the jobs of a task.
type Handler struct {
	Run       func(context.Context, *job.Job) error
	Tries     int
	Backoff   func(attempt int) time.Duration
	Timeout   time.Duration // 0 means none
	Keep      time.Duration
	OnFailure string // the task that is pushed when a job fails for good, if any
}

// Config describes a worker.
type Config struct {
	Store    store.Store
	Log      *slog.Logger
	Handlers map[string]*Handler
	AnyTask  *Handler // for tasks that are not in Handlers; may be nil
	// Queues are served in strict order, unless there are Weights. With none, all queues are served,
	// with equal weights.
	Queues        []string
	Weights       map[string]int
	Concurrency   int
	Lease         time.Duration
	Grace         time.Duration
	Hurry         <-chan struct{} // ends the grace time early
	StopWhenEmpty bool
}

func (c *Config) handler(task string) *Handler {
	if h := c.Handlers[task]; h != nil || strings.HasSuffix(task, job.CallbackSuffix) {
		return h
	}
	return c.AnyTask
}

const (
	maxBatch      = 1000
	maxBatchBytes = 16 << 20
	// callTimeout gives up on a store that has gone silent, so that the next try gets a new connection.
	callTimeout = 5 * time.Second
	// pollInterval is the safety net for lost wake-ups.
	pollInterval = time.Second
)

type worker struct {
	Config
	id         string
	base       context.Context // carries the caller's values, and never ends
	donePrefix string
	outage     outage
	clockAhead atomic.Int64 // how far the store's clock is ahead of ours, in milliseconds

	news     wake.Signal // to claim: the store may have more
	room     wake.Signal // to claim: there is room for more
	work     wake.Signal // to settle: there is something to write
	flush    wake.Signal // to settle: waiting would not make the batch better
	holding  wake.Signal // to watch: there are jobs to keep time for
	announce wake.Signal // to housekeep: the worker's record is out of date
	quiet    wake.Signal // to shutdown: a handler has ended, or results have landed

	mu       sync.Mutex
	stopping bool
	queue    []*hold          // claimed and not started, in order
	suspects []*hold          // likewise, but they may have killed a worker
	trial    *hold            // the suspect whose start holds back the next one
	running  map[string]*hold // by job ID, stuck ones too
	busy     int              // slots in use
	pace     pace
	pending  []result // not yet sent
	sending  int      // results on their way
	failing  bool     // the last write failed
	checkAll bool     // renew all leases now, to learn which jobs were cancelled
}

// hold is a job that this worker has claimed. Once it has started, its Job is only read.
type hold struct {
	job.Job
	handler  *Handler
	claimed  time.Time
	leaseEnd time.Time // by our own clock, and never after the store's
	started  time.Time
	deadline time.Time // when it timed out or was told to stop; zero if it may run for ever
	ctx      context.Context
	cancel   context.CancelCauseFunc
	lost     bool // the lease is gone
	stuck    bool // its result has been written without it
	// decided is set by whoever gets to write the result: the handler's goroutine, or the watch.
	decided atomic.Bool
}

// Run works until ctx ends, and then shuts down gracefully. It outlives the store's outages. It
// fails only if the store was away at the end, with results still to be written.
func Run(ctx context.Context, config Config) error {
	w := &worker{
		Config: config, id: job.NewID(), base: context.WithoutCancel(ctx), donePrefix: job.NewDonePrefix(),
		outage: outage{log: config.Log}, running: map[string]*hold{},
		news: wake.NewSignal(), room: wake.NewSignal(), work: wake.NewSignal(), flush: wake.NewSignal(),
		holding: wake.NewSignal(), announce: wake.NewSignal(), quiet: wake.NewSignal(),
	}
	background, stop := context.WithCancel(w.base)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()
	loops.Go(func() { w.Store.Watch(background, w.news.Send) })
	loops.Go(func() { w.settleLoop(background) })
	loops.Go(func() { w.watchLoop(background) })
	loops.Go(func() { w.housekeepLoop(background) })
	w.claimLoop(ctx)
	return w.shutdown()
}

// call makes one request to the store, and notes whether the store is there.
func call[Q, A any](ctx context.Context, w *worker, method func(context.Context, Q) (A, error), request Q) (A, error) {
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := method(limited, request)
	if err != nil && ctx.Err() == nil {
		w.outage.failed(err)
	}
	return answer, err
}

// storeNow estimates the store's time. It serves to label failures, never to decide what is due.
func (w *worker) storeNow() store.Time {
	return store.TimeOf(time.Now()) + store.Time(w.clockAhead.Load())
}
