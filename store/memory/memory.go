// Package memory is a store that lives in the process and ends with it. It suits tests, and work
// that may be lost.
package memory

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// Store implements [store.Store] in memory.
type Store struct {
	now      func() time.Time
	watchers wake.Hub

	mu      sync.Mutex
	jobs    map[string]*store.Job
	keys    map[string]*store.Job
	order   *btree.BTreeG[*store.Job]
	records btree.Map[string, record]
}

type record struct {
	value   []byte
	rev     int64
	written store.Time
}

// New returns an empty store on the machine's clock.
func New() *Store { return NewWithClock(time.Now) }

// NewWithClock returns an empty store that takes the time from now.
func NewWithClock(now func() time.Time) *Store {
	return &Store{
		now:  now,
		jobs: map[string]*store.Job{},
		keys: map[string]*store.Job{},
		order: btree.NewBTreeGOptions(func(a, b *store.Job) bool {
			return cmp.Or(cmp.Compare(a.State, b.State), cmp.Compare(a.Lane, b.Lane), a.Position().Compare(b.Position())) < 0
		}, btree.Options{NoLocks: true}),
	}
}

// Watch implements [store.Store].
func (s *Store) Watch(ctx context.Context, wake func()) {
	defer s.watchers.Add(wake)()
	<-ctx.Done()
}

// Close implements [store.Store]. There is nothing to release.
func (s *Store) Close() error { return nil }

// locked runs step as one atomic step, unless ctx has ended.
func locked[T any](ctx context.Context, s *Store, step func(now time.Time) T) (T, error) {
	if err := ctx.Err(); err != nil {
		var none T
		return none, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return step(s.now()), nil
}

func (s *Store) add(job *store.Job) {
	s.jobs[job.ID] = job
	if job.Key != "" {
		s.keys[job.Key] = job
	}
	s.order.Set(job)
}

func (s *Store) remove(id string) *store.Job {
	job := s.jobs[id]
	delete(s.jobs, id)
	delete(s.keys, job.Key)
	s.order.Delete(job)
	return job
}
