package phpqueue

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/remote"
	"github.com/errand/errand/store"
)

// Feed shows a connection's queues to a worker as a store, with a lane for each queue.
//
// The worker's handler finds its job with [Feed.Job] and returns nil, which removes the job unless it
// has been released. Whatever else the handler returns gives the job back untouched.
type Feed struct {
	store.Store // Errand's own, for all that is not about jobs
	Connection  *Connection
	Task        string
	Queues      []Queue
	// Open reports whether jobs may be taken from a queue now.
	Open func(queue string) bool
	// Turn is called before each write, and what it returns after it.
	Turn func(context.Context) (done func())

	poller remote.Poller
	// failing says that results cannot be written. Then a job whose reservation has lapsed may be one
	// that this worker has finished, so none is taken.
	failing atomic.Bool
	mu      sync.Mutex
	held    map[int64]*Job // by the revision that the worker knows
	revs    int64
}

func (f *Feed) lane(q Queue) string { return job.Lane{Queue: q.Name, Task: f.Task}.Name() }

// Job returns the job behind one that the worker has claimed.
func (f *Feed) Job(claimed *store.Job) *Job {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.held[claimed.Rev]
}

// Watch polls, since the frameworks announce nothing.
func (f *Feed) Watch(ctx context.Context, wake func()) { f.poller.Run(ctx, wake) }

// Lanes has a queue with no ready job wait for the next second, which is when one can fall due.
// The only running jobs that it shows are this worker's.
func (f *Feed) Lanes(ctx context.Context, query store.LaneQuery) (store.Survey, error) {
	now := time.Now()
	survey, next := store.Survey{Now: store.TimeOf(now)}, store.Time(now.Unix()+1)*1000
	// Whether jobs are held comes first, since one that is released is ready before it is let go.
	f.mu.Lock()
	holding := len(f.held) > 0
	f.mu.Unlock()
	for _, q := range f.Queues {
		lane := store.Lane{Name: f.lane(q), Head: next}
		if f.Open(q.Name) && !f.failing.Load() {
			if ready, err := f.Connection.source.ready(ctx, q, query.Count); err != nil {
				return survey, err
			} else if ready {
				lane.Head = survey.Now
			}
		}
		if survey.Lanes = append(survey.Lanes, lane); holding {
			survey.Lanes = append(survey.Lanes, store.Lane{State: store.Running, Name: lane.Name, Head: next})
		}
	}
	return survey, nil
}

// secondOf rounds up.
func secondOf(when store.When) int64 { return (int64(when.Resolve(time.Now())) + 999) / 1000 }

// Claim takes one pick, which is what a worker makes of queues in strict order.
func (f *Feed) Claim(ctx context.Context, claim store.Claim) (claimed []store.Job, err error) {
	defer f.Turn(ctx)()
	pick, end := claim.Picks[0], secondOf(store.After(claim.Lease))
	for _, r := range pick.Ranges {
		q := f.Queues[slices.IndexFunc(f.Queues, func(q Queue) bool { return f.lane(q) == r.Lanes[0] })]
		if len(claimed) >= pick.Limit || claim.MaxBytes <= 0 {
			break
		}
		var jobs []*Job
		if jobs, err = f.Connection.source.reserve(ctx, q, pick.Limit-len(claimed), claim.MaxBytes, end); err != nil {
			break
		}
		f.mu.Lock()
		if f.held == nil {
			f.held = map[int64]*Job{}
		}
		for _, j := range jobs {
			f.revs++
			f.held[f.revs], j.Queue, j.ends = j, q, []int64{end}
			claimed = append(claimed, store.Job{ID: j.Queue.Name + "/" + j.ID, State: store.Running, Lane: r.Lanes[0], Rev: f.revs, Claims: 1, Payload: j.Payload})
			claim.MaxBytes -= len(j.Payload)
		}
		f.mu.Unlock()
	}
	if len(claimed) == 0 {
		return nil, err
	}
	f.poller.Active()
	return claimed, nil
}

// Apply takes the changes that a worker makes: each is one edit of a job that it holds.
func (f *Feed) Apply(ctx context.Context, changes []store.Change) ([]store.Outcome, error) {
	defer f.Turn(ctx)()
	outcomes := make([]store.Outcome, len(changes))
	for _, q := range f.Queues {
		steps, places := f.steps(q, changes)
		if len(steps) == 0 {
			continue
		}
		stale, err := f.Connection.source.settle(ctx, q, steps)
		if f.failing.Store(err != nil); err != nil {
			return nil, err
		}
		f.mu.Lock()
		for i, s := range steps {
			outcomes[places[i]].Stale = stale[i]
			if s.op == renew {
				if s.job.ends = nil; !stale[i] {
					s.job.ends = []int64{s.at}
				}
				continue
			}
			delete(f.held, changes[places[i]].Edits[0].Job.Rev)
		}
		f.mu.Unlock()
	}
	return outcomes, nil
}

// steps picks the changes of one queue. It leaves out those that an earlier call got through before it failed.
func (f *Feed) steps(q Queue, changes []store.Change) (steps []step, places []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, change := range changes {
		edit := change.Edits[0]
		s := step{op: remove, job: f.held[edit.Job.Rev]}
		switch {
		case s.job == nil || s.job.Queue != q:
			continue
		case edit.Op == store.Renew:
			s.op, s.at = renew, secondOf(edit.Due)
			s.job.ends = slices.Compact(append(s.job.ends, s.at))
		case edit.Op == store.Move:
			s.op = giveBack
		case s.job.released:
			s.op, s.at = release, s.job.due
		}
		steps, places = append(steps, s), append(places, i)
	}
	return steps, places
}
