package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/errand/errand/internal/worker"
)

// RunOption is an argument of [Client.Run]: a [Handler], or a setting of the worker.
type RunOption interface{ applyToRun(*run) error }

type runOption func(*run) error

func (o runOption) applyToRun(r *run) error { return o(r) }

// run is what the arguments of Client.Run come to.
type run struct {
	worker.Config
	middleware []Middleware
}

// The defaults of a worker.
const (
	DefaultConcurrency = 100
	DefaultLease       = 15 * time.Second
	DefaultGrace       = 30 * time.Second
)

// Run is a worker. It runs the jobs that it has handlers for until ctx ends, and leaves other jobs
// to other workers. Then it stops claiming, gives back what has not started, lets running jobs
// finish for the grace time, cancels the rest and gives them back, and returns nil.
//
// Run outlives the store's outages. It returns an error for bad options, or if the store was away
// at the end and some results could not be written.
func (c *Client) Run(ctx context.Context, options ...RunOption) error {
	r, err := newRun(options)
	if err != nil {
		return err
	}
	r.Store, r.Log = c.store, c.log
	return worker.Run(ctx, r.Config)
}

// CheckRun returns the error with which [Client.Run] would refuse the options, if any.
func CheckRun(options ...RunOption) error {
	_, err := newRun(options)
	return err
}

func newRun(options []RunOption) (*run, error) {
	r := &run{Config: worker.Config{
		Handlers: map[string]*worker.Handler{}, Concurrency: DefaultConcurrency, Lease: DefaultLease, Grace: DefaultGrace,
	}}
	for _, option := range options {
		if err := option.applyToRun(r); err != nil {
			return nil, err
		}
	}
	if len(r.Handlers) == 0 && r.AnyTask == nil {
		return nil, errors.New("the worker has no handlers; pass it the result of Task.Handle")
	}
	return r, nil
}

func (r *run) add(task string, handler *worker.Handler) error {
	if r.Handlers[task] != nil {
		return fmt.Errorf("task %q has two handlers", task)
	}
	r.Handlers[task] = handler
	return nil
}

// Concurrency sets how many handlers run at once. The default is 100.
func Concurrency(n int) RunOption {
	return runOption(func(r *run) error { r.Concurrency = n; return checkRange("concurrency", n, 1, 1_000_000) })
}

// Queues limits the worker to these queues, in strict order: a queue is served only while those
// before it have nothing ready. By default a worker serves all queues, with equal weights.
func Queues(names ...string) RunOption {
	return runOption(func(r *run) error { return r.serve(slices.Clone(names), nil) })
}

// Weights limits the worker to these queues. While several have jobs ready, each gets a share of
// the starts in proportion to its weight.
func Weights(weights map[string]int) RunOption {
	return runOption(func(r *run) error { return r.serve(slices.Sorted(maps.Keys(weights)), maps.Clone(weights)) })
}

func (r *run) serve(queues []string, weights map[string]int) (err error) {
	switch {
	case r.Queues != nil:
		return errors.New("the worker's queues are given twice")
	case len(queues) == 0:
		return errors.New("the list of queues is empty")
	}
	r.Queues, r.Weights = queues, weights
	for _, queue := range queues {
		err = cmp.Or(err, checkQueue(queue))
		if weights != nil {
			err = cmp.Or(err, checkRange(fmt.Sprintf("the weight of queue %q", queue), weights[queue], 1, 1_000_000))
		}
	}
	return err
}

// Use adds middleware. The first one given is the outermost.
func Use(middleware ...Middleware) RunOption {
	return runOption(func(r *run) error { r.middleware = append(r.middleware, middleware...); return nil })
}

// Grace sets how long running jobs may take to finish at a shutdown. The default is 30 s.
func Grace(d time.Duration) RunOption {
	return runOption(func(r *run) error { r.Grace = d; return checkDuration("grace", d) })
}

// Hurry ends a shutdown's grace time as soon as ctx ends, such as on a second signal.
func Hurry(ctx context.Context) RunOption {
	return runOption(func(r *run) error { r.Hurry = ctx.Done(); return nil })
}

// Lease sets how long a job stays with a worker that has gone silent. A live worker renews it, so it
// does not limit how long a job may run. The default is 15 s.
func Lease(d time.Duration) RunOption {
	return runOption(func(r *run) error {
		if r.Lease = d; d < 100*time.Millisecond {
			return fmt.Errorf("lease %s is too short to renew; use 100ms or more", d)
		}
		return checkDuration("lease", d)
	})
}

// StopWhenEmpty makes Run return once none of its jobs is ready, or running on any worker.
// Jobs that are scheduled for later, retries too, do not keep it.
func StopWhenEmpty() RunOption {
	return runOption(func(r *run) error { r.StopWhenEmpty = true; return nil })
}
