package worker

import (
	"context"
	"slices"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/limit"
	"github.com/errand/errand/internal/outage"
	"github.com/errand/errand/store"
)

// The jobs of a task with limits are not claimed. The worker reads them, chooses those that the limits
// let start, and moves these to Running in one change with the limits' records. The rest are never
// touched, so waiting costs them nothing.

const (
	// horizon is how far ahead of their times the jobs of a rate are fetched.
	horizon = 40 * time.Millisecond
	// gatePoll is how often a limit is looked at that another worker or a new tenant could open.
	gatePoll = 100 * time.Millisecond
	// sweepTime bounds one search among tenants that are at their limits.
	sweepTime = 20 * time.Millisecond
)

// gates is what the claim loop knows about the store's timing.
type gates struct {
	// base is a moment at which the store's clock read at least baseTime. The best of the last seconds is kept.
	base     time.Time
	baseTime store.Time
	cost     time.Duration // of letting the last jobs start
}

func (g *gates) sync(storeTime store.Time, seen time.Time) {
	// A clock that has jumped back, or stands still, is believed at once.
	if behind := g.micros(seen) - int64(storeTime)*1000; g.base.IsZero() || behind < 0 || behind > 500_000 || seen.Sub(g.base) > 5*time.Second {
		g.base, g.baseTime = seen, storeTime
	}
}

// micros and local convert between this machine's clock and the store's.
func (g *gates) micros(t time.Time) int64 {
	return int64(g.baseTime)*1000 + t.Sub(g.base).Microseconds()
}

func (g *gates) local(micros int64) time.Time {
	return g.base.Add(time.Duration(micros-int64(g.baseTime)*1000) * time.Microsecond)
}

type withoutRates struct{}

// WithoutRates makes a worker that runs under the context pass over rates and holds, for a store whose
// clock stands still.
func WithoutRates(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutRates{}, true)
}

// holdBack holds the job's own part of those limits that are for each tenant. If there are none, it holds all.
func holdBack(j *job.Job, limits []job.Limit, d time.Duration) (writes []store.Write) {
	for _, l := range limits {
		if l.PerTenant {
			writes = append(writes, limit.Hold(l.Name, j.Share(), d))
		}
	}
	if writes == nil {
		for _, l := range limits {
			writes = append(writes, limit.Hold(l.Name, "", d))
		}
	}
	return writes
}

// takeInTurn takes each tier of the picks by itself.
func (c *claimer) takeInTurn(picks []pick) (all haul, err error) {
	c.reuseEnd = time.Time{}
	c.mu.Lock()
	// Little is fetched ahead, since it would keep slots and starts from other workers.
	slots := c.Concurrency - c.busy + c.pace.ahead(time.Now())/10
	if waiting := slices.IndexFunc(c.queue, func(h *hold) bool { return !h.limited }); waiting >= 0 {
		slots = max(slots, 1) - waiting
	} else {
		slots -= len(c.queue)
	}
	c.mu.Unlock()
	for _, p := range picks {
		for i, t := range p.tiers {
			var got haul
			switch {
			case p.limit <= 0 || err != nil || all.bytes >= maxBatchBytes:
			case t.limited == "":
				got, err = c.take([]pick{{p.tiers[i : i+1], p.ranges[i : i+1], p.limit, p.midway && i == len(p.tiers)-1}})
			case slots <= 0:
				all.slotless = true
			default:
				got, err = c.letStart(t, p.ranges[i], min(p.limit, slots))
			}
			all.holds, all.faults = append(all.holds, got.holds...), append(all.faults, got.faults...)
			all.bytes, all.again = all.bytes+got.bytes, all.again || got.again
			p.limit, slots = p.limit-len(got.holds), slots-len(got.holds)
		}
	}
	return all, err
}

// letStart fetches up to want jobs of a tier with limits.
func (c *claimer) letStart(t tier, lane store.Range, want int) (got haul, err error) {
	asked, handler := time.Now(), c.handler(t.limited)
	ledger, err := outage.Call(c.base, c.Link, func(ctx context.Context, limits []job.Limit) (*limit.Ledger, error) {
		return limit.Read(ctx, c.Store, limits, lane.Lanes[0], c.outlook.now)
	}, handler.Limits)
	if err != nil {
		return got, err
	}
	// On a slow store, jobs get times that have not passed when they arrive.
	lead := max(2*c.gates.cost-5*time.Millisecond, 0)
	s := sweep{claimer: c, tier: t, ledger: ledger, want: want, from: c.gates.micros(time.Now().Add(lead)), reopen: asked.Add(pollInterval)}
	if err = s.run(lane); err == nil && len(s.chosen) > 0 {
		began := time.Now()
		got, err = c.begin(&s, handler, asked)
		c.gates.cost = (3*c.gates.cost + min(time.Since(began), pollInterval)) / 4
		if len(got.holds) == 0 {
			return got, err // another worker was quicker
		}
	}
	if len(s.chosen) < want && s.refused {
		c.plan.closed[t], got.again = s.reopen.Add(-lead), true
	}
	return got, err
}

// sweep chooses jobs, tenant by tenant.
type sweep struct {
	*claimer
	tier    tier
	ledger  *limit.Ledger
	want    int
	from    int64 // the earliest start
	chosen  []*hold
	faults  []error
	refused bool      // some job has met a limit
	timed   bool      // only time can open the tier
	reopen  time.Time // when to look again, if it finds too few
}

func (s *sweep) soon(t time.Time) {
	if t.Before(s.reopen) {
		s.reopen = t
	}
}

// run goes once round the lane, from the tenant whose turn it is.
func (s *sweep) run(lane store.Range) error {
	began, front := time.Now(), lane.After
	start, midway := s.plan.turns[s.tier]
	if midway {
		lane.After = start
	}
	defer func() {
		if !s.timed {
			s.soon(time.Now().Add(max(gatePoll, 10*time.Since(began))))
		}
	}()
	for wrapped := false; ; {
		scan := store.Scan{Range: lane, Limit: min(s.want-len(s.chosen)+16, maxBatch)}
		rows, err := outage.Call(s.base, s.Link, s.Store.Scan, scan)
		if err != nil {
			return err
		}
		end := len(rows) < scan.Limit
		for i := range rows {
			row := &rows[i]
			if row.Due > s.outlook.now || wrapped && row.Position().Compare(start) > 0 {
				end = true
				break
			}
			taken, stop := s.consider(row)
			if stop {
				return nil
			}
			if lane.After = row.Position(); !taken && i == len(rows)-1 && lane.State == store.Waiting {
				if end = end || row.Due >= 0; row.Due < 0 {
					lane.After = job.NextTurn(row.Due, s.outlook.now)
				}
			}
		}
		switch {
		case end && (wrapped || !midway):
			return nil
		case end:
			wrapped, lane.After = true, front
		case time.Since(began) > sweepTime:
			s.plan.turns[s.tier] = lane.After
			s.soon(time.Now().Add(2 * sweepTime))
			return nil
		}
	}
}

// consider takes a job if its limits allow, and says whether that was the last one to look at.
func (s *sweep) consider(row *store.Job) (taken, stop bool) {
	h := &hold{limited: true}
	var fault error
	h.Job, fault = job.Decode(*row)
	o := s.ledger.Ask(h.Share(), s.from)
	if s.base.Value(withoutRates{}) != nil {
		o.Until = s.from
	}
	if o.Full || o.Until > s.from+horizon.Microseconds() {
		if !o.Full {
			s.soon(s.gates.local(o.Until).Add(-horizon / 2))
		}
		s.refused, s.timed = true, !o.Full && !o.Own
		return false, !o.Own
	}
	s.ledger.Take(h.Share(), o.Until)
	s.plan.took(s.tier, row.Due, s.outlook.now)
	h.begin = s.gates.local(o.Until)
	s.chosen, s.faults = append(s.chosen, h), append(s.faults, fault)
	return true, len(s.chosen) == s.want
}

// begin does for the chosen jobs what a claim does, unless something has changed since they were read.
func (c *claimer) begin(s *sweep, handler *Handler, asked time.Time) (haul, error) {
	change, lookup := store.Change{Writes: s.ledger.Writes()}, store.Lookup{Payloads: true}
	for _, h := range s.chosen {
		if h.Claims += h.Stored.Claims + 1; h.Stored.State == store.Waiting {
			h.Claims = 1
		}
		edit := h.Move(store.Running, store.After(c.Lease))
		if h.Timer { // it fires
			edit.Key, change.Evicts = "", append(change.Evicts, h.Deadline()...)
		}
		change.Edits, lookup.IDs = append(change.Edits, edit), append(lookup.IDs, h.Stored.ID)
	}
	rows, err := outage.Call(c.base, c.Link, c.Store.Find, lookup)
	if err != nil || len(rows) < len(s.chosen) {
		return haul{}, err
	}
	if outcome, err := c.Apply(c.base, change); err != nil || outcome.Stale {
		return haul{}, err
	}
	got, payloads := haul{holds: s.chosen, faults: s.faults}, map[string][]byte{}
	for _, row := range rows {
		payloads[row.ID], got.bytes = row.Payload, got.bytes+len(row.Payload)
	}
	for i, h := range s.chosen {
		due := h.Stored.Due
		h.Stored = change.Edits[i].Result()
		h.Stored.Due, h.Stored.Payload = due, payloads[h.Stored.ID]
		h.worker, h.handler, h.leaseEnd = c.Worker, handler, asked.Add(c.Lease)
		for _, l := range handler.Limits {
			// A suspect may have to wait for the worker to empty, and would never be in time.
			if expiry := h.begin.Add(limit.Slack(l) * 3 / 4); l.Starts > 0 && !h.isSuspect() && (h.expiry.IsZero() || expiry.Before(h.expiry)) {
				h.expiry = expiry
			}
		}
	}
	return got, nil
}
