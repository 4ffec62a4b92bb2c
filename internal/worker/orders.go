package worker

import "slices"

// Orders is what operators want of a worker. It holds from the next job on.
type Orders struct {
	Stopped bool
	Paused  []string // queues
	Cancels int64    // changes when a running job has been cancelled, anywhere
}

func (o Orders) forbid(queue string) bool { return o.Stopped || slices.Contains(o.Paused, queue) }

// Order gives the worker new orders. Once it returns, no job starts against them.
func (w *Worker) Order(orders Orders) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if orders.Cancels != w.orders.Cancels {
		w.checkAll = true
		w.work.Send()
	}
	if orders.Stopped != w.orders.Stopped || !slices.Equal(orders.Paused, w.orders.Paused) {
		w.news.Send()
		w.room.Send()
	}
	w.orders = orders
}

// Running returns the queues of the jobs whose handlers are running, and the IDs of the stuck ones.
func (w *Worker) Running() (queues map[string]bool, stuck []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	queues = map[string]bool{}
	for id, h := range w.running {
		if h.stuck {
			stuck = append(stuck, id)
		} else {
			queues[h.Queue] = true
		}
	}
	return queues, stuck
}
