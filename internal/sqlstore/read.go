package sqlstore

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/store"
)

// Lanes implements [store.Store].
func (s *Store) Lanes(ctx context.Context, query store.LaneQuery) (survey store.Survey, err error) {
	err = s.pool.Read(ctx, func(conn Conn) (err error) {
		survey = store.Survey{}
		if survey.Now, err = s.dialect.Now(ctx, conn); err != nil {
			return err
		}
		return conn.Query(ctx, s.dialect.Lanes(query, survey.Now), func(row Row) error {
			var lane store.Lane
			err := row.Scan(&lane.State, &lane.Name, &lane.Head, &lane.Total, &lane.Due)
			survey.Lanes = append(survey.Lanes, lane)
			return err
		})
	})
	return survey, err
}

// Scan implements [store.Store].
func (s *Store) Scan(ctx context.Context, scan store.Scan) (jobs []store.Job, err error) {
	if len(scan.Lanes) == 0 || scan.Limit <= 0 {
		return nil, nil
	}
	err = s.pool.Read(ctx, func(conn Conn) (err error) {
		jobs, err = s.dialect.Page(ctx, conn, scan)
		return err
	})
	return jobs, err
}

// Columns is the select list that [ReadPage] reads.
func Columns(payload bool) string {
	if payload {
		return "due, id, lane, rev, claims, job_key, meta, payload"
	}
	return "due, id, lane, rev, claims, job_key, meta, NULL"
}

// jobReader scans rows that start with [Columns]. It uses only the types for which database/sql
// needs no reflection.
type jobReader struct {
	due, rev, claims   int64
	id, lane           string
	key, meta, payload []byte
	dest               []any
}

func newJobReader(more ...any) *jobReader {
	r := &jobReader{}
	r.dest = append([]any{&r.due, &r.id, &r.lane, &r.rev, &r.claims, &r.key, &r.meta, &r.payload}, more...)
	return r
}

func (r *jobReader) read(row Row) (store.Job, error) {
	err := row.Scan(r.dest...)
	return store.Job{
		ID: r.id, Lane: r.lane, Due: store.Time(r.due), Rev: r.rev, Claims: int(r.claims),
		Key: string(r.key), Meta: r.meta, Payload: r.payload,
	}, err
}

// ReadPage reads the jobs that a statement selects with [Columns], until the page is full.
func ReadPage(ctx context.Context, conn Conn, s Statement, scan store.Scan) ([]store.Job, error) {
	var jobs []store.Job
	reader, bytes := newJobReader(), 0
	err := conn.Query(ctx, s, func(row Row) error {
		job, err := reader.read(row)
		job.State = scan.State
		jobs = append(jobs, job)
		if bytes += len(job.Payload); err == nil && batch.Full(scan, len(jobs), bytes) {
			return ErrEnough
		}
		return err
	})
	return jobs, err
}

// Find implements [store.Store].
func (s *Store) Find(ctx context.Context, lookup store.Lookup) (jobs []store.Job, err error) {
	err = s.pool.Read(ctx, func(conn Conn) error {
		found, err := s.find(ctx, conn, lookup)
		jobs = slices.SortedFunc(maps.Values(found.jobs), func(a, b store.Job) int { return strings.Compare(a.ID, b.ID) })
		return err
	})
	return jobs, err
}

// snapshot is some jobs and records as they were read.
type snapshot struct {
	jobs    map[string]store.Job
	holders map[string]string
	records map[string]int64
}

func (s *Store) find(ctx context.Context, conn Conn, lookup store.Lookup) (snapshot, error) {
	found := snapshot{jobs: map[string]store.Job{}, holders: map[string]string{}}
	var state int64
	reader := newJobReader(&state)
	conditions := append(s.dialect.In("id", texts(lookup.IDs)), s.dialect.In("job_key", blobs(lookup.Keys))...)
	for _, where := range conditions {
		where.SQL = "SELECT " + Columns(lookup.Payloads) + ", state FROM {jobs} WHERE " + where.SQL
		err := conn.Query(ctx, where, func(row Row) error {
			job, err := reader.read(row)
			job.State = store.State(state)
			found.jobs[job.ID], found.holders[job.Key] = job, job.ID
			return err
		})
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

// Records implements [store.Store].
func (s *Store) Records(ctx context.Context, prefix string) (records []store.Record, err error) {
	// No name is longer than the padding, so none that starts with prefix sorts behind it.
	query := SQL(`SELECT name, value, rev, written FROM {records} WHERE name BETWEEN ? AND ? ORDER BY name`,
		[]byte(prefix), []byte(prefix+strings.Repeat("\xff", 512)))
	err = s.pool.Read(ctx, func(conn Conn) error {
		records = nil
		now, err := s.dialect.Now(ctx, conn)
		if err != nil {
			return err
		}
		return conn.Query(ctx, query, func(row Row) error {
			var r store.Record
			var written store.Time
			err := row.Scan(&r.Name, &r.Value, &r.Rev, &written)
			r.Age = time.Duration(max(now-written, 0)) * time.Millisecond
			records = append(records, r)
			return err
		})
	})
	return records, err
}

func texts(values []string) []any {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = v
	}
	return args
}

func blobs(values []string) []any {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = []byte(v)
	}
	return args
}

// Key is the argument for a job_key column, where no key is NULL.
func Key(key string) any {
	if key == "" {
		return nil
	}
	return []byte(key)
}
