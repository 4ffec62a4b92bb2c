package sqlite

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/internal/sqlstore"
	"github.com/errand/errand/store"
)

// dialect relies on there being one writer at a time, and on the machine's clock being the store's.
type dialect struct{}

// chunk is the most rows or lanes in one statement. It bounds the number of prepared statements.
const chunk = 64

func (dialect) Migrations() [][]string {
	return [][]string{{
		`CREATE TABLE {schema} (version INTEGER PRIMARY KEY) STRICT`,
		`CREATE TABLE {jobs} (
			id      TEXT NOT NULL UNIQUE,
			state   INTEGER NOT NULL,
			lane    BLOB NOT NULL,
			due     INTEGER NOT NULL,
			rev     INTEGER NOT NULL DEFAULT 0,
			claims  INTEGER NOT NULL DEFAULT 0,
			job_key BLOB,
			meta    BLOB,
			payload BLOB
		) STRICT`,
		`CREATE INDEX {jobs}_by_lane ON {jobs} (state, lane, due, id)`,
		`CREATE UNIQUE INDEX {jobs}_by_key ON {jobs} (job_key) WHERE job_key IS NOT NULL`,
		`CREATE TABLE {records} (
			name    BLOB PRIMARY KEY,
			value   BLOB,
			rev     INTEGER NOT NULL,
			written INTEGER NOT NULL
		) STRICT, WITHOUT ROWID`,
	}}
}

func (dialect) HasSchema(ctx context.Context, conn sqlstore.Conn) (exists bool, err error) {
	err = sqlstore.One(ctx, conn, sqlstore.SQL(`SELECT count(*) FROM sqlite_master WHERE name = '{schema}'`), &exists)
	return exists, err
}

func (dialect) Now(context.Context, sqlstore.Conn) (store.Time, error) {
	return store.TimeOf(time.Now()), nil
}

// Lanes hops from lane to lane in the index, so its cost does not depend on the number of jobs.
func (dialect) Lanes(query store.LaneQuery, now store.Time) sqlstore.Statement {
	const inLane = `FROM {jobs} j WHERE j.state = l.state AND j.lane = l.lane`
	var args []any
	for _, state := range query.States {
		args = append(args, int64(state))
	}
	counts := `0, 0`
	if query.Count {
		counts = `(SELECT count(*) ` + inLane + `), (SELECT count(*) ` + inLane + ` AND j.due <= ?)`
		args = append(args, int64(now))
	}
	return sqlstore.SQL(`
		WITH RECURSIVE lanes (state, lane) AS (
			SELECT column1, (SELECT min(lane) FROM {jobs} WHERE state = column1)
			FROM (VALUES `+repeat("(?)", ", ", len(query.States))+`)
			UNION ALL
			SELECT state, (SELECT min(lane) FROM {jobs} j WHERE j.state = l.state AND j.lane > l.lane)
			FROM lanes l WHERE lane IS NOT NULL
		)
		SELECT state, lane, (SELECT min(due) `+inLane+`), `+counts+`
		FROM lanes l WHERE lane IS NOT NULL ORDER BY state, lane`, args...)
}

func (dialect) Page(ctx context.Context, conn sqlstore.Conn, scan store.Scan) ([]store.Job, error) {
	return page(ctx, conn, scan, math.MaxInt64)
}

// page has SQLite merge the lanes as they lie in the index, so it reads no more rows than it needs.
func page(ctx context.Context, conn sqlstore.Conn, scan store.Scan, until store.Time) (jobs []store.Job, err error) {
	lane := `SELECT ` + sqlstore.Columns(scan.MaxBytes > 0) + ` FROM {jobs}
		WHERE state = ? AND lane = ? AND (due, id) > (?, ?) AND due <= ?`
	for names := range slices.Chunk(scan.Lanes, chunk) {
		query := sqlstore.SQL(repeat(lane, " UNION ALL ", len(names)) + ` ORDER BY due, id`)
		for _, name := range names {
			query.Args = append(query.Args, int64(scan.State), []byte(name), int64(scan.After.Due), scan.After.ID, int64(until))
		}
		more, err := sqlstore.ReadPage(ctx, conn, query, scan)
		if err != nil || len(names) == len(scan.Lanes) {
			return more, err
		}
		jobs = batch.Page(append(jobs, more...), scan)
	}
	return jobs, nil
}

// Take holds the write lock, so the jobs that it read are exactly the fronts of their lanes.
func (dialect) Take(ctx context.Context, conn sqlstore.Conn, scan store.Scan, lease store.When) ([]store.Job, error) {
	now := time.Now()
	jobs, err := page(ctx, conn, scan, store.TimeOf(now))
	if err != nil {
		return nil, err
	}
	last := map[string]*store.Job{}
	for i := range jobs {
		last[jobs[i].Lane] = &jobs[i]
	}
	for lane, job := range last {
		_, err := conn.Exec(ctx, sqlstore.SQL(`
			UPDATE OR FAIL {jobs} SET state = ?, due = ?, rev = rev + 1, claims = claims + 1
			WHERE state = ? AND lane = ? AND (due, id) <= (?, ?)`,
			int64(store.Running), int64(lease.Resolve(now)), int64(scan.State), []byte(lane), int64(job.Due), job.ID))
		if err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

func (dialect) Insert(ctx context.Context, conn sqlstore.Conn, inserts []*store.Insert) (inserted int, err error) {
	now := time.Now()
	var args []any
	for rows := range slices.Chunk(inserts, chunk) {
		args = args[:0]
		for _, in := range rows {
			args = append(args, in.ID, int64(in.State), []byte(in.Lane), int64(in.Due.Resolve(now)), sqlstore.Key(in.Key), in.Meta, in.Payload)
		}
		n, err := conn.Exec(ctx, sqlstore.SQL(`INSERT OR IGNORE INTO {jobs} (id, state, lane, due, job_key, meta, payload) VALUES `+
			repeat("(?,?,?,?,?,?,?)", ",", len(rows)), args...))
		if err != nil {
			return 0, err
		}
		inserted += n
	}
	return inserted, nil
}

func (dialect) Update(ctx context.Context, conn sqlstore.Conn, edits []*store.Edit) (updated int, err error) {
	now := time.Now()
	for _, e := range edits {
		due := int64(e.Due.Resolve(now))
		update := sqlstore.SQL(`UPDATE {jobs} SET due = ?, meta = ? WHERE id = ? AND rev = ?`, due, e.Meta, e.Job.ID, e.Job.Rev)
		if e.Op == store.Move {
			update = sqlstore.SQL(`
				UPDATE OR IGNORE {jobs} SET state = ?, lane = ?, due = ?, job_key = ?, meta = ?, rev = rev + 1, claims = 0
				WHERE id = ? AND rev = ?`,
				int64(e.State), []byte(e.Lane), due, sqlstore.Key(e.Key), e.Meta, e.Job.ID, e.Job.Rev)
		}
		n, err := conn.Exec(ctx, update)
		if err != nil {
			return 0, err
		}
		updated += n
	}
	return updated, nil
}

func (dialect) In(column string, values []any) (conditions []sqlstore.Statement) {
	for part := range slices.Chunk(values, chunk) {
		conditions = append(conditions, sqlstore.SQL(column+" IN ("+repeat("?", ",", len(part))+")", part...))
	}
	return conditions
}

func (dialect) PutRecord() string {
	return `ON CONFLICT (name) DO UPDATE SET value = excluded.value, written = excluded.written, rev = rev + excluded.rev`
}

func (dialect) KeepRecord() string { return `ON CONFLICT (name) DO NOTHING` }

// repeat joins n copies of text.
func repeat(text, separator string, n int) string {
	return strings.Repeat(text+separator, n-1) + text
}
