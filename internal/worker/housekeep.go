package worker

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// housekeepLoop does the small chores that every worker shares, so that none has to be a leader.
// A chore that fails is done in a later round.
func (w *worker) housekeepLoop(ctx context.Context) {
	var announced time.Time
	var last []string
	var cancels int64
	for live := true; live; live = w.announce.Wait(ctx, min(pollInterval, w.Lease/6)) {
		self := w.describe()
		if time.Since(announced) >= w.Lease/3 || !slices.Equal(self.Stuck, last) {
			if _, err := call(ctx, w, w.Store.Apply, []store.Change{{Writes: []store.Write{self.Write()}}}); err == nil {
				w.outage.worked()
				announced, last = time.Now(), self.Stuck
				w.forgetWorkers(ctx, "")
			}
		}
		cancels = w.noticeCancels(ctx, cancels)
		w.sweep(ctx)
	}
	farewell, cancel := context.WithTimeout(w.base, time.Second)
	defer cancel()
	w.forgetWorkers(farewell, w.id)
}

func (w *worker) describe() job.Worker {
	host, _ := os.Hostname() // only a label
	self := job.Worker{ID: w.id, Host: host, PID: os.Getpid(), Queues: w.Queues, Concurrency: w.Concurrency, Lease: w.Lease}
	if w.AnyTask == nil {
		self.Tasks = slices.Sorted(maps.Keys(w.Handlers))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, h := range w.running {
		if h.stuck {
			self.Stuck = append(self.Stuck, id)
		}
	}
	slices.Sort(self.Stuck)
	self.Stuck = self.Stuck[:min(len(self.Stuck), 100)]
	return self
}

// forgetWorkers deletes the records of dead workers, and that of the one with the given ID.
func (w *worker) forgetWorkers(ctx context.Context, id string) {
	records, _ := call(ctx, w, w.Store.Records, job.WorkerPrefix)
	var changes []store.Change
	for _, r := range records {
		if other, live := job.LiveWorker(r); !live || other.ID == id {
			changes = append(changes, store.Change{Writes: []store.Write{{Name: r.Name, Guarded: true, Rev: r.Rev, Delete: true}}})
		}
	}
	if len(changes) > 0 {
		_, _ = call(ctx, w, w.Store.Apply, changes)
	}
}

// noticeCancels has all leases checked if a running job was cancelled since the count was last seen.
func (w *worker) noticeCancels(ctx context.Context, seen int64) int64 {
	records, _ := call(ctx, w, w.Store.Records, job.Cancels)
	if len(records) == 0 || records[0].Rev == seen {
		return seen
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checkAll = true
	w.work.Send()
	return records[0].Rev
}

// sweep deletes kept jobs whose time is up, for at most half a round.
func (w *worker) sweep(ctx context.Context) {
	began := time.Now()
	survey, _ := call(ctx, w, w.Store.Lanes, store.LaneQuery{States: []store.State{store.Done}})
	scan := store.Scan{Range: store.Range{State: store.Done, After: store.Start}, Limit: maxBatch}
	for _, lane := range survey.Lanes {
		if lane.Head <= survey.Now {
			scan.Lanes = append(scan.Lanes, lane.Name)
		}
	}
	for len(scan.Lanes) > 0 {
		jobs, _ := call(ctx, w, w.Store.Scan, scan)
		var changes []store.Change
		for i := range jobs {
			if jobs[i].Due <= survey.Now {
				changes = append(changes, store.Change{Edits: []store.Edit{jobs[i].Delete()}})
			}
		}
		if len(changes) == 0 {
			return
		}
		if _, err := call(ctx, w, w.Store.Apply, changes); err != nil {
			return
		}
		if time.Since(began) > pollInterval/2 {
			w.announce.Send() // go on right after the other chores
			return
		}
	}
}
