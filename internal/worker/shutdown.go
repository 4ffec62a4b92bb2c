package worker

import (
	"fmt"
	"time"
)

// shutdown follows the last claim. It gives back what has not started, lets the rest finish for the
// grace time, then interrupts them, and waits for all results to land.
func (w *worker) shutdown() error {
	w.mu.Lock()
	w.stopping = true
	w.giveBack(&w.queue)
	w.giveBack(&w.suspects)
	busy := w.busy
	w.mu.Unlock()
	if busy > 0 {
		w.Log.Info("stopping; running jobs may finish", "running", busy, "grace", w.Grace)
	}
	if !w.await(w.Grace, w.Hurry, func() bool { return w.busy == 0 }) {
		w.mu.Lock()
		for _, h := range w.running {
			h.interrupt(ErrShutdown, time.Now())
		}
		w.mu.Unlock()
	}
	unsettled := 0
	if !w.await(w.stuckAfter()+2*callTimeout, nil, func() bool {
		unsettled = w.busy + len(w.pending) + w.sending
		return unsettled == 0
	}) {
		return fmt.Errorf("the store did not take the results of %d jobs before the worker stopped; they run again when their leases end", unsettled)
	}
	return nil
}

// await reports whether done, which runs under the lock, became true in time.
func (w *worker) await(limit time.Duration, hurry <-chan struct{}, done func() bool) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for {
		w.mu.Lock()
		ok := done()
		w.mu.Unlock()
		if ok {
			return true
		}
		w.flush.Send()
		select {
		case <-w.quiet:
		case <-timer.C:
			return false
		case <-hurry:
			return false
		}
	}
}
