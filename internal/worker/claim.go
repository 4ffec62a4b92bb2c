package worker

import (
	"context"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

var claimable = store.LaneQuery{States: []store.State{store.Waiting, store.Running}}

// claimLoop fetches work until ctx ends or, if so configured, until there is none.
func (w *worker) claimLoop(ctx context.Context) {
	plan := planner{Config: &w.Config}
	var wait time.Duration
	for ctx.Err() == nil {
		w.mu.Lock()
		// While results cannot be written, the lapsed leases may be those of jobs that are done.
		limit, takeLapsed := w.wanted(time.Now()), !w.failing
		w.mu.Unlock()
		if limit == 0 {
			w.room.Wait(ctx, pollInterval)
			continue
		}
		w.news.Clear()
		survey, err := call(ctx, w, w.Store.Lanes, claimable)
		if err != nil {
			wait = retryWait(wait)
			wake.Sleep(ctx, wait)
			continue
		}
		w.clockAhead.Store(int64(survey.Now - store.TimeOf(time.Now())))
		outlook := plan.look(survey, takeLapsed)
		if len(outlook.due) == 0 {
			if w.StopWhenEmpty && !outlook.running {
				return
			}
			wait = 0
			w.news.Wait(ctx, time.Duration(min(int64(outlook.next-survey.Now), pollInterval.Milliseconds()))*time.Millisecond)
			continue
		}
		if wait > 0 {
			limit = (limit + 1) / 2 // a smaller claim may fit where the last one did not
		}
		if claimed, err := w.claim(plan.picks(outlook, limit)); err != nil {
			wait = retryWait(wait)
			wake.Sleep(ctx, wait)
		} else if wait = 0; claimed == 0 {
			wake.Sleep(ctx, time.Millisecond) // another worker was quicker, and may not have committed yet
		}
	}
}

// wanted is how many jobs to claim now: enough for the free slots and the measured pace.
func (w *worker) wanted(now time.Time) int {
	ahead := w.pace.ahead(now)
	if w.clearing() || len(w.queue) > ahead/2 || len(w.pending) >= 2*maxBatch {
		return 0
	}
	return min(w.Concurrency-w.busy+ahead-len(w.queue), maxBatch)
}

// claim is not called off by a shutdown, since jobs whose claim is lost wait out their lease.
func (w *worker) claim(picks []store.Pick) (int, error) {
	asked := time.Now()
	jobs, err := call(w.base, w, w.Store.Claim, store.Claim{Picks: picks, Lease: w.Lease, MaxBytes: maxBatchBytes})
	now := time.Now()
	holds, faults := make([]hold, len(jobs)), make([]error, len(jobs))
	for i, stored := range jobs {
		h := &holds[i]
		h.Job, faults[i] = job.Decode(stored)
		h.handler, h.claimed, h.leaseEnd = w.handler(h.Task), now, asked.Add(w.Lease)
	}
	var refused []result
	for i := range holds {
		if faults[i] = w.unfit(&holds[i], faults[i]); faults[i] != nil {
			refused = append(refused, w.failForGood(&holds[i], holds[i].reported(), faults[i]))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.report(refused...)
	for i := range holds {
		switch h := &holds[i]; {
		case faults[i] != nil:
		case h.isSuspect():
			w.suspects = append(w.suspects, h)
		default:
			w.queue = append(w.queue, h)
		}
	}
	w.dispatch(now)
	w.holding.Send()
	return len(jobs), err
}

// unfit returns the reason why a job must fail without running, if there is one.
func (w *worker) unfit(h *hold, corruption error) error {
	switch {
	case corruption != nil:
		return corruption
	case h.Lane == job.Corrupt:
		return errNoTask
	case h.Strikes >= maxStrikes:
		return errKilledWorkers
	}
	return nil
}
