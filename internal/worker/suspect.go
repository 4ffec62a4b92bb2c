package worker

import (
	"errors"
	"slices"
	"time"

	"github.com/errand/errand/store"
)

// A job that kills its process takes all its neighbours' leases with it, so a lapsed lease proves
// nothing. The culprit is found in steps, which cost nothing until a job has lost two workers:
//
//  1. From then on it is a suspect. Suspects start one after another, and each gets a strike in the
//     store before it starts. Any result clears the strike.
//  2. A suspect with a strike runs with nothing else in the worker, again with a strike first.
//  3. One with two strikes has died alone, and is failed.
const (
	suspectClaims = 3
	maxStrikes    = 2
)

var errKilledWorkers = errors.New("the job keeps killing its worker: the process died four times while holding it, the last time with no other job running")

func (h *hold) isSuspect() bool { return h.Stored.Claims+h.Claims >= suspectClaims || h.Strikes > 0 }

func (h *hold) runsAlone() bool { return h.Strikes > 0 }

// clearing reports whether other jobs must not start, because a suspect runs alone or is about to.
func (w *Worker) clearing() bool {
	if w.trial != nil {
		return w.trial.runsAlone()
	}
	return len(w.suspects) > 0 && w.suspects[0].runsAlone()
}

// beginTrial takes a slot for the next suspect and sends its strike. It starts when that has landed.
func (w *Worker) beginTrial() {
	if w.trial != nil || len(w.suspects) == 0 || w.busy >= w.Concurrency || w.clearing() && w.busy > 0 {
		return
	}
	h := w.suspects[0]
	w.trial, w.suspects = h, w.suspects[1:]
	w.busy++
	struck := h.Meta
	struck.Strikes++
	h.Stored.Meta = struck.Encode() // what renewals write from now on
	r := h.change(h.Stored.Renew(store.After(w.Lease)))
	r.landed = func(stale bool, now time.Time) { w.marked(h, stale, now) }
	w.report(r)
	w.flush.Send()
}

// marked starts the suspect whose strike has landed, unless it is no longer ours.
func (w *Worker) marked(h *hold, stale bool, now time.Time) {
	w.busy--
	if !stale && w.start(h, now) {
		go w.run(h)
	} else {
		w.trial = nil
	}
}

// watchTrial lets the next suspect start beside one that has survived for a while, so that long
// jobs do not queue up behind each other. It drops suspects whose lease is gone, and gives back those
// that it has no slot for.
func (w *Worker) watchTrial(now time.Time) {
	if h := w.trial; h != nil && !h.runsAlone() && !h.started.IsZero() && now.Sub(h.started) > w.Lease/15 {
		w.trial = nil
	}
	w.suspects = slices.DeleteFunc(w.suspects, func(h *hold) bool { return h.lost || w.lapsed(h, now) })
	slots := w.Concurrency - w.busy
	if w.trial == nil && w.clearing() {
		slots = 1
	} else if w.clearing() {
		slots = 0
	}
	if len(w.suspects) > slots && now.Sub(w.suspects[slots].claimed) >= w.patience() {
		surplus := w.suspects[slots:]
		w.suspects = w.suspects[:slots:slots]
		w.giveBack(&surplus)
	}
}
