package host

import (
	"context"
	"time"

	"github.com/errand/errand/internal/history"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/limit"
	"github.com/errand/errand/internal/loop"
	"github.com/errand/errand/internal/outage"
	"github.com/errand/errand/internal/schedule"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// abandoned is how long after its last sign of life a loop or schedule is forgotten.
const abandoned = 7 * 24 * time.Hour

// tidyLoop does the chores that all hosts share, so that none has to be a leader. One that fails is
// done in a later round.
func (h *host) tidyLoop(ctx context.Context) {
	nextSample := time.Now().Add(time.Second) // a worker starts on its jobs first
	for round, live := 0, true; live; round, live = round+1, wake.Sleep(ctx, time.Second) {
		if h.sweep(ctx); time.Now().After(nextSample) && !h.StopWhenEmpty {
			past, _ := outage.Call(ctx, h.Link, history.Update, h.Store)
			nextSample = time.Now().Add(max(past.Wait, time.Second))
		}
		if round%10 != 0 {
			continue
		}
		h.forget(ctx, job.WorkerPrefix, func(r store.Record) bool { _, live := job.LiveWorker(r); return !live })
		h.forget(ctx, loop.Prefix, func(r store.Record) bool { s := loop.Read(r); return s.Everywhere && !s.Held || r.Age() > abandoned })
		h.forget(ctx, limit.Prefix, limit.Spent)
		if round > 0 { // by now this host has caught up on its own schedules
			h.forget(ctx, schedule.Prefix, func(r store.Record) bool {
				return min(r.Age(), r.Read.Std().Sub(schedule.Read(r).Next.Std())) > abandoned
			})
			h.restore(ctx)
		}
	}
}

func (h *host) forget(ctx context.Context, prefix string, dead func(store.Record) bool) {
	records, _ := outage.Call(ctx, h.Link, h.Store.Records, prefix)
	for _, r := range records {
		if dead(r) {
			_, _ = h.Apply(ctx, store.Change{Writes: []store.Write{r.Delete()}})
		}
	}
}

// restore writes the host's records again if they are gone, as after a restart of a Redis that does
// not persist.
func (h *host) restore(ctx context.Context) {
	for _, write := range h.Records {
		if r, err := h.Record(ctx, write.Name); err == nil && r.Rev == 0 {
			_, _ = h.Apply(ctx, store.Change{Writes: []store.Write{write}})
		}
	}
}

// sweep deletes kept jobs whose time is up.
func (h *host) sweep(ctx context.Context) {
	survey, _ := outage.Call(ctx, h.Link, h.Store.Lanes, store.LaneQuery{States: []store.State{store.Done}})
	scan := store.Scan{Range: store.Range{State: store.Done, After: store.Start}, Limit: 1000}
	for _, lane := range survey.Lanes {
		if lane.Head <= survey.Now {
			scan.Lanes = append(scan.Lanes, lane.Name)
		}
	}
	for len(scan.Lanes) > 0 {
		jobs, _ := outage.Call(ctx, h.Link, h.Store.Scan, scan)
		var changes []store.Change
		for i := range jobs {
			if jobs[i].Due <= survey.Now {
				changes, scan.After = append(changes, store.Change{Edits: []store.Edit{jobs[i].Delete()}}), jobs[i].Position()
			}
		}
		if len(changes) == 0 {
			return
		}
		if _, err := outage.Call(ctx, h.Link, h.Store.Apply, changes); err != nil {
			return
		}
	}
}
