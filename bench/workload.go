package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testserver"
)

// subject is a contender, opened on an empty store.
type subject struct {
	queue
	address string
	spawn   func(role string) *exec.Cmd // another process on the same store
}

type workload struct {
	name    string
	figures []string // what run returns
	latency bool     // in milliseconds, so less is better; otherwise jobs a second
	suits   func(engine, contender) bool
	run     func(context.Context, subject) ([]float64, error)
}

func everyone(engine, contender) bool       { return true }
func pushers(_ engine, c contender) bool    { return !c.samePush }
func inGo(_ engine, c contender) bool       { return c.node == nil }
func errandOnly(_ engine, c contender) bool { return c.name == errandName }

func errandUnder(names ...string) func(engine, contender) bool {
	return func(e engine, c contender) bool { return errandOnly(e, c) && slices.Contains(names, e.name) }
}

var workloads = []workload{
	{"drain", []string{"Drain"}, false, everyone, drain(backlog, 0)},
	{"push-1", []string{"Push, 1 caller"}, false, pushers, pushFrom(1, 1)},
	{"push-64", []string{"Push, 64 callers"}, false, pushers, pushFrom(64, 1)},
	{"bulk", []string{"Bulk push"}, false, pushers, pushFrom(1, bulkSize)},
	{"drain-1m", []string{"Drain, 1,000,000 ready"}, false, errandOnly, drain(10*backlog, 0)},
	{"drain-1m-later", []string{"Drain, beside 1,000,000 scheduled"}, false, errandOnly, drain(backlog, 10*backlog)},
	{"drain-procs", []string{"Drain, 1 process"}, false, errandOnly, drainWith(1)},
	{"drain-procs-8", []string{"Drain, 8 processes"}, false, errandOnly, drainWith(8)},
	{"drain-analysed", []string{"Drain, table analysed while empty"}, false, errandUnder("postgres"), drainAnalysedEmpty},
	{"drain-long-tx", []string{"Drain, 1,000,000 beside an open transaction"}, false, errandUnder("postgres", "mysql"), drainBesideTransaction},
	{"steady", []string{"Push and work at once"}, false, inGo, steady},
	{"20b", []string{"Payloads of 20 bytes"}, false, errandOnly, shape{jobs: backlog, bytes: 2}.drain},
	{"10kb", []string{"Payloads of 10 kB"}, false, errandOnly, shape{jobs: 20_000, bytes: 10_000}.drain},
	{"1mb", []string{"Payloads of 1 MB"}, false, errandOnly, shape{jobs: 300, bytes: 1_000_000}.drain},
	{"1ms", []string{"Handlers of 1 ms"}, false, errandOnly, shape{jobs: backlog, bytes: 200, takes: always(time.Millisecond)}.drain},
	{"100ms", []string{"Handlers of 100 ms"}, false, errandOnly, shape{jobs: 2000, bytes: 200, takes: always(100 * time.Millisecond)}.drain},
	{"mixed", []string{"Mixed handlers"}, false, errandOnly, shape{jobs: backlog, bytes: 200, takes: mixed}.drain},
	{"queues", []string{"200 queues"}, false, errandOnly, shape{jobs: backlog, bytes: 200, queues: 200}.drain},
	{"failing", []string{"A tenth fail once"}, false, errandOnly, shape{jobs: backlog, bytes: 200, failEvery: 10}.drain},
	{"away", []string{"The store is 1 ms away"}, false, errandUnder("postgres", "mysql", "redis"), shape{jobs: backlog, bytes: 200, away: time.Millisecond}.drain},
	{"tenants", []string{"Drain, 10,000 tenants"}, false, errandOnly, drainMarked(errand.Tenant)},
	{"groups", []string{"Drain, 10,000 groups"}, false, errandOnly, drainMarked(errand.Group)},
	{"blocked", []string{"Drain, beside 1,000,000 blocked"}, false, errandOnly, drainBesideBlocked},
	{"fan-in-10k", []string{"Fan-in over 10,000", "Its live heap (MB)"}, false, errandOnly, fanIn(backlog / 10)},
	{"fan-in", []string{"Fan-in over 100,000", "Its live heap at that size (MB)"}, false, errandOnly, fanIn(backlog)},
	{"rate", []string{"Under a rate of 1,000/s", "Its fullest second"}, false, errandOnly, underRate},
	{"http-push", []string{"HTTP push, 64 connections", "An empty HTTP handler"}, false, errandOnly, pushOverHTTP},
	{"browse", []string{"Slowest first look (ms)", "Slowest later answer (ms)", "An open overview reads the store (% of the time)"}, false, errandOnly, browse},
	{"timer-set", []string{"Timers set, 64 callers", "Timers cancelled, 64 callers"}, false, errandOnly, setAndCancel},
	{"late", []string{"Delayed job is late by, p50", "Delayed job is late by, p99"}, true, delayers, lateness(0)},
	{"late-1m", []string{"Timer beside 1,000,000 is late by, p50", "Timer beside 1,000,000 is late by, p99"}, true, errandOnly, lateness(10 * backlog)},
	{"start", []string{"Push to start, p50", "Push to start, p99"}, true, everyone, startLocal},
	{"start-remote", []string{"In another process, p50", "In another process, p99"}, true, everyone, startRemote},
}

const (
	backlog  = 100_000
	bulkSize = 1000
	pushTime = 2 * time.Second
	// drainTime is how long a drain may take for each 100,000 jobs, before the worker is stopped.
	drainTime = 3 * time.Second
)

func payloads(first, n int) []payload {
	ps := make([]payload, n)
	for i := range ps {
		ps[i] = payload{first + i, pad}
	}
	return ps
}

// tally counts the runs of each job.
type tally struct {
	runs  []atomic.Int32
	total atomic.Int64
}

// ran notes a run, and returns how many there have been in all.
func (t *tally) ran(n int) int {
	t.runs[n].Add(1)
	return int(t.total.Add(1))
}

// check fails unless each job either ran once and is done in the store, or did not run and is still there.
func (t *tally) check(ctx context.Context, s subject, pushed int) error {
	for n := range t.runs {
		if runs := t.runs[n].Load(); runs > 1 {
			return fmt.Errorf("job %d ran %d times", n, runs)
		}
	}
	left, err := s.unfinished(ctx)
	if ran := int(t.total.Load()); err == nil && ran+left != pushed {
		err = fmt.Errorf("of %d jobs, %d ran and %d are left", pushed, ran, left)
	}
	return err
}

// load pushes a backlog. Peers on PostgreSQL then get fresh statistics, and Errand does not.
func (s subject) load(ctx context.Context, ready, scheduled int) (err error) {
	for n := 0; n < ready+scheduled && err == nil; n += bulkSize {
		if n < ready {
			err = s.pushMany(ctx, payloads(n, bulkSize))
		} else {
			err = s.queue.(delayer).pushLater(ctx, payloads(n, bulkSize), time.Hour)
		}
	}
	if _, ours := s.queue.(errandQueue); err == nil && !ours && strings.HasPrefix(s.address, "postgres") {
		err = testserver.Exec(ctx, s.address, "ANALYZE")
	}
	return err
}

// drain times a worker from its start until it has stopped, with all its results stored.
func drain(ready, scheduled int) func(context.Context, subject) ([]float64, error) {
	return func(ctx context.Context, s subject) ([]float64, error) {
		if err := s.load(ctx, ready, scheduled); err != nil {
			return nil, err
		}
		return s.timeDrain(ctx, ready, scheduled, drainTime*time.Duration(ready/backlog))
	}
}

func (s subject) timeDrain(ctx context.Context, ready, others int, limit time.Duration) ([]float64, error) {
	t := tally{runs: make([]atomic.Int32, ready)}
	working, stop := context.WithTimeout(ctx, limit)
	defer stop()
	stopProfile := profiled()
	began := time.Now()
	err := s.work(working, func(p payload) {
		if t.ran(p.N) == ready {
			stop()
		}
	})
	took := time.Since(began)
	stopProfile()
	if err != nil {
		return nil, err
	}
	return []float64{float64(t.total.Load()) / took.Seconds()}, t.check(ctx, s, ready+others)
}

// pushFrom has callers push size jobs at a time, each waiting for the answer, after a warm-up.
func pushFrom(callers, size int) func(context.Context, subject) ([]float64, error) {
	return func(ctx context.Context, s subject) ([]float64, error) {
		var pushed atomic.Int64
		pushFor := func(d time.Duration) (float64, error) {
			before, began := pushed.Load(), time.Now()
			var group errgroup.Group
			for range callers {
				group.Go(func() (err error) {
					for err == nil && time.Since(began) < d {
						if n := int(pushed.Add(int64(size))); size == 1 {
							err = s.push(ctx, payload{n, pad})
						} else {
							err = s.pushMany(ctx, payloads(n, size))
						}
					}
					return err
				})
			}
			err := group.Wait()
			return float64(pushed.Load()-before) / time.Since(began).Seconds(), err
		}
		if _, err := pushFor(pushTime / 4); err != nil {
			return nil, err
		}
		stopProfile := profiled()
		rate, err := pushFor(pushTime)
		stopProfile()
		if err != nil {
			return nil, err
		}
		return []float64{rate}, new(tally).check(ctx, s, int(pushed.Load()))
	}
}
