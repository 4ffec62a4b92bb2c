package memory

import (
	"bytes"
	"context"
	"time"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/store"
)

// Apply implements [store.Store].
func (s *Store) Apply(ctx context.Context, changes []store.Change) ([]store.Outcome, error) {
	plan := batch.New(changes)
	return locked(ctx, s, func(now time.Time) []store.Outcome {
		plan.Check(facts{s})
		for e := range plan.Edits {
			s.edit(e, now)
		}
		for _, w := range plan.Writes() {
			if old, _ := s.records.Delete(w.Name); !w.Delete {
				s.records.Set(w.Name, record{bytes.Clone(w.Value), old.rev + w.Step, store.TimeOf(now)})
			}
		}
		plan.Evicted(func(key string) bool { return s.keys[key] != nil && s.remove(s.keys[key].ID) != nil })
		for i, in := range plan.Inserts {
			switch holder := s.keys[in.Key]; {
			case s.jobs[in.ID] != nil:
			case holder != nil:
				plan.Held(i, in.ID, holder.ID)
			default:
				s.add(&store.Job{
					ID: in.ID, State: in.State, Lane: in.Lane, Due: in.Due.Resolve(now), Key: in.Key,
					Meta: bytes.Clone(in.Meta), Payload: bytes.Clone(in.Payload),
				})
			}
		}
		if plan.Wakes() {
			s.watchers.Send()
		}
		return plan.Outcomes
	})
}

func (s *Store) edit(e *store.Edit, now time.Time) {
	if old := s.remove(e.Job.ID); e.Op != store.Delete {
		job := e.Result()
		job.Due, job.Meta, job.Payload = e.Due.Resolve(now), bytes.Clone(e.Meta), old.Payload
		s.add(&job)
	}
}

// Claim implements [store.Store].
func (s *Store) Claim(ctx context.Context, claim store.Claim) ([]store.Job, error) {
	return locked(ctx, s, func(now time.Time) []store.Job {
		claimed, _ := batch.Claim(claim, func(scan store.Scan) ([]store.Job, error) {
			jobs := s.page(scan, store.TimeOf(now))
			for i := range jobs {
				job := s.remove(jobs[i].ID)
				batch.Claimed(job)
				job.Due = store.After(claim.Lease).Resolve(now)
				s.add(job)
			}
			return jobs, nil
		})
		return claimed
	})
}

// facts shows a locked store to a plan's guards.
type facts struct{ s *Store }

func (f facts) HasJob(id string, rev int64) bool {
	job := f.s.jobs[id]
	return job != nil && job.Rev == rev
}

func (f facts) KeyHeld(key string) bool { return f.s.keys[key] != nil }

func (f facts) HasRecord(name string, rev int64) bool {
	r, _ := f.s.records.Get(name)
	return r.rev == rev
}
