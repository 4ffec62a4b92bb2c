package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// ErrNotFound is returned, wrapped, for an ID that no stored job has.
var ErrNotFound = errors.New("no such job; a job that has finished or was cancelled is not kept")

// States lists the states in the order of a job's life.
func States() []State { return []State{Scheduled, Ready, Running, Blocked, Failed, Done} }

// Filter selects jobs. A job must match each field that is set.
type Filter struct {
	State  State
	Queue  string
	Task   string
	Key    string
	Tenant string
	Group  string
	Cause  string // as [Job.Cause] gives it
	Timers bool   // only timers that have not fired
}

func allows[T comparable](want, have T) bool {
	var unset T
	return want == unset || want == have
}

func (f Filter) allowsLane(lane job.Lane) bool {
	return allows(f.Queue, lane.Queue) && allows(f.Task, lane.Task)
}

func (f Filter) allowsJob(j *found) bool {
	return allows(f.State, j.state) && allows(f.Key, string(j.Key)) && allows(f.Tenant, j.Tenant) && allows(f.Group, j.Group) &&
		(f.Cause == "" || f.Cause == j.cause()) && (!f.Timers || j.Timer && j.Stored.Key != "" && j.Mirror == nil)
}

// found is a job that was read, and not claimed.
type found struct {
	job.Job
	state State
}

func read(stored store.Job, now store.Time) *found {
	j, err := job.Decode(stored)
	if err != nil {
		j.Fail(now, err.Error())
	}
	return &found{j, stateOf(stored.State, stored.Due <= now)}
}

// find reads jobs by ID. It leaves out those that are not there.
func (c *Client) find(ctx context.Context, lookup store.Lookup) ([]*found, error) {
	stored, err := c.store.Find(ctx, lookup)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	survey, err := c.store.Lanes(ctx, store.LaneQuery{States: []store.State{store.Running}})
	var jobs []*found
	for _, row := range stored {
		if !job.IsInternal(row.Lane) {
			jobs = append(jobs, read(row, survey.Now))
		}
	}
	return jobs, err
}

func (c *Client) findOne(ctx context.Context, id string, payload bool) (*found, error) {
	if checkKey("id", id) != nil || strings.ToValidUTF8(id, "") != id {
		return nil, ErrNotFound
	}
	jobs, err := c.find(ctx, store.Lookup{IDs: []string{strings.ToUpper(strings.TrimSpace(id))}, Payloads: payload})
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, ErrNotFound
	}
	return jobs[0], nil
}

// Job reads one job.
func (c *Client) Job(ctx context.Context, id string) (*Job, error) {
	j, err := c.findOne(ctx, id, true)
	if err != nil {
		return nil, fmt.Errorf("job %.60q: %w", id, err)
	}
	return publish(&j.Job, j.state), nil
}

// Wait returns a job once it is done or has failed for good. A job that is not kept is gone when it has
// finished, and gives [ErrNotFound] like one that was cancelled; so push it with [Keep].
func (c *Client) Wait(ctx context.Context, id string) (*Job, error) {
	for began := time.Now(); ; {
		j, err := c.findOne(ctx, id, false)
		if err == nil && (j.state == Done || j.state == Failed) {
			return c.Job(ctx, id)
		} else if (err == nil || errors.Is(err, store.ErrUnavailable)) && wake.Sleep(ctx, min(2*time.Millisecond+time.Since(began)/8, 250*time.Millisecond)) {
			continue
		}
		return nil, fmt.Errorf("wait for job %.60q: %w", id, cmp.Or(ctx.Err(), err))
	}
}

// Jobs yields the jobs that match filter: the waiting ones, then the running, blocked, failed and
// done ones, each in due order, but that ready jobs come tenant by tenant. It reads a page at a time, so a
// job that changes state meanwhile may be missed or seen twice. An error is the last thing it yields.
func (c *Client) Jobs(ctx context.Context, filter Filter) iter.Seq2[*Job, error] {
	return func(yield func(*Job, error) bool) {
		const pageBytes = 4 << 20
		for page, err := range c.pages(ctx, filter, States(), pageBytes, nil) {
			if err != nil {
				yield(nil, fmt.Errorf("list jobs: %w", err))
				return
			}
			for _, j := range page {
				if !yield(publish(&j.Job, j.state), nil) {
					return
				}
			}
		}
	}
}

// pages yields the jobs that match filter and are in one of the states, with payloads if pageBytes
// is not 0. States are judged by the time at which it began. Unless at is nil, it starts there and keeps
// that up to date, and also yields pages in which nothing matches.
func (c *Client) pages(ctx context.Context, filter Filter, states []State, pageBytes int, at *bookmark) iter.Seq2[[]*found, error] {
	return func(yield func([]*found, error) bool) {
		if filter.State != "" && !slices.Contains(States(), filter.State) {
			yield(nil, fmt.Errorf("state %q is none of %v", filter.State, States()))
			return
		}
		survey, err := c.store.Lanes(ctx, store.LaneQuery{States: store.States()})
		if err != nil {
			yield(nil, err)
			return
		}
		var lanes []string // of any state, since jobs move on while they are listed
		for _, lane := range survey.Lanes {
			if !job.IsInternal(lane.Name) && filter.allowsLane(job.ParseLane(lane.Name)) {
				lanes = append(lanes, lane.Name)
			}
		}
		slices.Sort(lanes)
		lanes = slices.Compact(lanes)
		wanted := func(state State) bool { return allows(filter.State, state) && slices.Contains(states, state) }
		for _, state := range store.States() {
			p := pager{client: c, filter: filter, now: survey.Now, scan: store.Scan{Limit: 1000, MaxBytes: pageBytes}}
			p.scan.Range = store.Range{State: state, Lanes: lanes, After: store.Start}
			due, later := wanted(stateOf(state, true)), wanted(stateOf(state, false))
			if p.dueOnly = !later; !due {
				p.scan.After = store.Position{Due: survey.Now + 1}
			}
			if p.at = at; at != nil && state < at.state {
				continue
			} else if at != nil {
				p.resume()
			}
			if (due || later) && !p.run(ctx, yield) {
				return
			}
		}
	}
}

// pager walks the jobs of one stored state.
type pager struct {
	client  *Client
	filter  Filter
	now     store.Time
	dueOnly bool
	at      *bookmark
	scan    store.Scan
}

// run reports whether the caller wants more.
func (p *pager) run(ctx context.Context, yield func([]*found, error) bool) bool {
	for len(p.scan.Lanes) > 0 {
		stored, err := p.client.store.Scan(ctx, p.scan)
		if err != nil {
			yield(nil, err)
			return false
		}
		var page []*found
		last := len(stored) == 0
		for i := range stored {
			if last = p.dueOnly && stored[i].Due > p.now; last {
				break
			}
			p.scan.After = stored[i].Position()
			if j := read(stored[i], p.now); p.filter.allowsJob(j) {
				page = append(page, j)
			}
		}
		if p.at != nil {
			*p.at = bookmark{p.scan.State, p.scan.After, p.at.limit}
		}
		if (len(page) > 0 || p.at != nil && !last) && !yield(page, nil) {
			return false
		}
		if last {
			break
		}
	}
	return true
}
