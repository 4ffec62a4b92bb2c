package worker

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// Run is a job as its handler has it. Its Job is only read, and what the handler adds is kept beside it.
type Run struct {
	job.Job
	worker *Worker

	mu       sync.Mutex
	notes    *job.Notes // once the handler has changed them
	children []job.Child
	sent     *job.Progress // with the last renewal
	sentAt   time.Time
	waiting  []chan struct{} // the calls of Save, each closed when its notes have been stored
}

// Note reads or changes the notes. They are stored with the job's result, and with renewals.
func (r *Run) Note(change func(*job.Notes)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.notes == nil {
		r.notes = new(r.Notes)
		r.notes.Steps = maps.Clone(r.Steps)
	}
	change(r.notes)
}

// Save returns when the notes have been stored, or ctx has ended. That happens when the lease is lost.
func (r *Run) Save(ctx context.Context) error {
	saved := make(chan struct{})
	r.mu.Lock()
	r.waiting = append(r.waiting, saved)
	r.mu.Unlock()
	r.worker.work.Send()
	r.worker.flush.Send()
	select {
	case <-saved:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// AddChildren keeps jobs that join the step of a workflow's job if that succeeds.
func (r *Run) AddChildren(children []job.Child) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.children = append(r.children, children...)
}

// progressInterval is how often a job's progress is stored at most.
const progressInterval = 300 * time.Millisecond

func (r *Run) isUnsaved(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.waiting) > 0 || r.notes != nil && r.notes.Progress != r.sent && now.Sub(r.sentAt) >= progressInterval
}

func (r *Run) hasResult() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.notes != nil && r.notes.Result != nil
}

// noted returns a copy of the job with its notes, and its children.
func (r *Run) noted() (*job.Job, []job.Child) {
	r.mu.Lock()
	defer r.mu.Unlock()
	j := r.Job
	if r.notes != nil {
		j.Notes = *r.notes
		j.Steps = maps.Clone(j.Steps)
	}
	return &j, r.children
}

// renewal returns the edit that renews the lease and stores the notes, and what to call if it lands.
func (r *Run) renewal(due store.When) (edit store.Edit, landed func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if edit = r.Stored.Renew(due); r.notes != nil {
		j, _ := job.Decode(r.Stored) // it may have a strike that r has not
		j.Notes = *r.notes
		j.Result = nil // until the job has succeeded
		r.sent, r.sentAt = j.Progress, time.Now()
		edit.Meta = j.Encode()
	}
	n := len(r.waiting)
	return edit, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, saved := range r.waiting[:n] {
			close(saved)
		}
		r.waiting = r.waiting[n:]
	}
}
