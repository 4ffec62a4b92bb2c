package memory

import (
	"bytes"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/store"
)

// Lanes implements [store.Store].
func (s *Store) Lanes(ctx context.Context, query store.LaneQuery) (store.Survey, error) {
	return locked(ctx, s, func(now time.Time) store.Survey {
		survey := store.Survey{Now: store.TimeOf(now)}
		for _, state := range query.States {
			for head := s.firstFrom(state, ""); head != nil; head = s.firstFrom(state, head.Lane+"\x00") {
				lane := store.Lane{State: state, Name: head.Lane, Head: head.Due}
				if query.Count {
					s.walk(state, lane.Name, store.Start, func(job *store.Job) bool {
						lane.Total++
						if job.Due <= survey.Now {
							lane.Due++
						}
						return true
					})
				}
				survey.Lanes = append(survey.Lanes, lane)
			}
		}
		return survey
	})
}

// firstFrom returns the head of the state's first lane that does not sort before lane.
func (s *Store) firstFrom(state store.State, lane string) (head *store.Job) {
	s.order.Ascend(&store.Job{State: state, Lane: lane, Due: math.MinInt64}, func(job *store.Job) bool {
		if job.State == state {
			head = job
		}
		return false
	})
	return head
}

// walk visits a lane's jobs behind a position, for as long as visit returns true.
func (s *Store) walk(state store.State, lane string, after store.Position, visit func(*store.Job) bool) {
	s.order.Ascend(&store.Job{State: state, Lane: lane, Due: after.Due, ID: after.ID + "\x00"}, func(job *store.Job) bool {
		return job.State == state && job.Lane == lane && visit(job)
	})
}

// Scan implements [store.Store].
func (s *Store) Scan(ctx context.Context, scan store.Scan) ([]store.Job, error) {
	return locked(ctx, s, func(time.Time) []store.Job { return s.page(scan, math.MaxInt64) })
}

// page returns copies of the jobs that scan asks for, as far as they are due by until.
func (s *Store) page(scan store.Scan, until store.Time) []store.Job {
	var jobs []store.Job
	for _, lane := range scan.Lanes {
		count := 0
		s.walk(scan.State, lane, scan.After, func(job *store.Job) bool {
			if count++; count > scan.Limit || job.Due > until {
				return false
			}
			jobs = append(jobs, *job)
			return true
		})
	}
	jobs = batch.Page(jobs, scan)
	for i := range jobs {
		jobs[i] = detach(jobs[i], scan.MaxBytes > 0)
	}
	return jobs
}

// Find implements [store.Store].
func (s *Store) Find(ctx context.Context, lookup store.Lookup) ([]store.Job, error) {
	return locked(ctx, s, func(time.Time) []store.Job {
		found := map[string]store.Job{}
		collect := func(index map[string]*store.Job, names []string) {
			for _, name := range names {
				if job := index[name]; job != nil {
					found[job.ID] = detach(*job, lookup.Payloads)
				}
			}
		}
		collect(s.jobs, lookup.IDs)
		collect(s.keys, lookup.Keys)
		return slices.SortedFunc(maps.Values(found), func(a, b store.Job) int { return strings.Compare(a.ID, b.ID) })
	})
}

// detach gives job bytes of its own, so that the caller cannot change the stored ones.
func detach(job store.Job, payload bool) store.Job {
	if !payload {
		job.Payload = nil
	}
	job.Meta, job.Payload = bytes.Clone(job.Meta), bytes.Clone(job.Payload)
	return job
}

// Records implements [store.Store].
func (s *Store) Records(ctx context.Context, prefix string) ([]store.Record, error) {
	return locked(ctx, s, func(now time.Time) (records []store.Record) {
		s.records.Ascend(prefix, func(name string, r record) bool {
			if !strings.HasPrefix(name, prefix) {
				return false
			}
			records = append(records, store.Record{Name: name, Value: bytes.Clone(r.value), Rev: r.rev, Written: r.written, Read: store.TimeOf(now)})
			return true
		})
		return records
	})
}
