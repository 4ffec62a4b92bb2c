package phpqueue

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/sqlstore"
)

// Counting and listing, for operators.

// Count counts a queue's jobs. If only the failed ones cannot be counted, it returns the rest with the error.
func (c *Connection) Count(ctx context.Context, q Queue) (errand.QueueStats, error) {
	stats, err := c.source.count(ctx, q)
	if stats.Name = q.Name; err == nil && c.Failed != nil {
		stats.Failed, err = c.countFailed(ctx, q)
	}
	return stats, err
}

// List yields a queue's jobs of one state, or only the one with the ID if that is not empty. zone is the application's.
func (c *Connection) List(ctx context.Context, q Queue, state errand.State, id string, zone *time.Location) iter.Seq2[*errand.Job, error] {
	return func(yield func(*errand.Job, error) bool) {
		pages := c.source.list(ctx, q, state, id)
		if state == errand.Failed && c.Failed != nil {
			pages = c.listFailed(ctx, q, id, zone)
		} else if state != errand.Ready && state != errand.Scheduled && state != errand.Running {
			return
		}
		for page, err := range pages {
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page {
				j := &page[i]
				if j.Queue, j.State, j.Attempt = q.Name, state, j.Attempts+1; !yield(j, nil) {
					return
				}
			}
		}
	}
}

const pageSize = 200

func (j *Job) listed(due int64) errand.Job {
	return errand.Job{ID: j.ID, Payload: j.Payload, Attempts: j.Runs, Due: time.Unix(due, 0)}
}

// pages yields the rows of a statement in the order of their IDs, or only the one with the ID.
func (d *database) pages(ctx context.Context, only, statement string, args []any, read func(sqlstore.Row) (int64, errand.Job, error)) iter.Seq2[[]errand.Job, error] {
	return func(yield func([]errand.Job, error) bool) {
		if id, err := strconv.ParseInt(only, 10, 64); err == nil {
			statement += fmt.Sprint(" AND id = ", id)
		} else if only != "" {
			return
		}
		for after, last := int64(-1), int64(0); ; after = last {
			var page []errand.Job
			err := d.read(ctx, func(ctx context.Context, s session) error {
				page = nil
				return s.query(ctx, func(row sqlstore.Row) error {
					id, j, err := read(row)
					last, page = id, append(page, j)
					return err
				}, fmt.Sprint(statement, " AND id > ", after, " ORDER BY id LIMIT ", pageSize), args...)
			})
			if !yield(page, err) || err != nil || len(page) < pageSize {
				return
			}
		}
	}
}

func (t *table) in(state errand.State, now int64) string {
	switch state {
	case errand.Ready:
		return t.due(now)
	case errand.Scheduled:
		return fmt.Sprintf("(%s AND %s > %d)", t.free(), t.AvailableAt, now)
	}
	return fmt.Sprintf("(NOT (%s) AND NOT (%s))", t.free(), t.lapsed(now))
}

func (t *table) count(ctx context.Context, q Queue) (stats errand.QueueStats, err error) {
	now := time.Now().Unix()
	var oldest sql.NullInt64
	err = t.db.one(ctx, []any{&stats.Ready, &stats.Scheduled, &stats.Running, &oldest}, fmt.Sprintf(
		`SELECT COUNT(CASE WHEN %[1]s THEN 1 END), COUNT(CASE WHEN %s THEN 1 END), COUNT(CASE WHEN %s THEN 1 END),
			MIN(CASE WHEN %[1]s THEN %[4]s END) FROM %s WHERE queue = ?`,
		t.in(errand.Ready, now), t.in(errand.Scheduled, now), t.in(errand.Running, now), t.AvailableAt, t.name), q.Key)
	if oldest.Valid {
		stats.Waited = time.Duration(now-oldest.Int64) * time.Second
	}
	return stats, err
}

func (t *table) list(ctx context.Context, q Queue, state errand.State, id string) iter.Seq2[[]errand.Job, error] {
	statement := fmt.Sprintf(`SELECT id, COALESCE(attempts, 0), payload, COALESCE(%s + %d, %s) FROM %s WHERE queue = ? AND %s`,
		t.ReservedAt, t.retryAfter, t.AvailableAt, t.name, t.in(state, time.Now().Unix()))
	return t.db.pages(ctx, id, statement, []any{q.Key}, func(row sqlstore.Row) (int64, errand.Job, error) {
		var j Job
		var due int64
		err := row.Scan(&j.row, &j.Runs, &j.Payload, &due)
		j.ID = strconv.FormatInt(j.row, 10)
		j.read(j.Payload)
		return j.row, j.listed(due), err
	})
}

func (k *keys) count(ctx context.Context, q Queue) (stats errand.QueueStats, err error) {
	now := time.Now().Unix()
	low, high := k.lapsed(now)
	err = send(ctx, func(ctx context.Context) error {
		p := k.Pipeline()
		ready, waiting, held := p.LLen(ctx, q.Key), p.ZCard(ctx, delayed(q)), p.ZCard(ctx, reserved(q))
		due, lapsed := p.ZCount(ctx, delayed(q), "-inf", fmt.Sprint(now)), p.ZCount(ctx, reserved(q), low, high)
		_, err := p.Exec(ctx)
		stats.Ready = int(ready.Val() + due.Val() + lapsed.Val())
		stats.Scheduled, stats.Running = max(int(waiting.Val()-due.Val()), 0), max(int(held.Val()-lapsed.Val()), 0)
		return err
	})
	return stats, err
}

// list gives a job in the list the present as its due time, since Redis keeps none for it.
func (k *keys) list(ctx context.Context, q Queue, state errand.State, id string) iter.Seq2[[]errand.Job, error] {
	now := time.Now().Unix()
	stateOf := func(key string, score int64) errand.State {
		switch {
		case key == reserved(q) && (score > now || k.NeverLapse && (score > 0 || -score > now)):
			return errand.Running
		case key == delayed(q) && score > now:
			return errand.Scheduled
		}
		return errand.Ready
	}
	places := map[errand.State][]string{errand.Ready: {reserved(q), q.Key, delayed(q)}, errand.Scheduled: {delayed(q)}, errand.Running: {reserved(q)}}
	return func(yield func([]errand.Job, error) bool) {
		for _, key := range places[state] {
			for from, more := int64(0), true; more; from += pageSize {
				entries, err := k.page(ctx, key, key == q.Key, from, now)
				var page []errand.Job
				more = len(entries) == pageSize
				for _, e := range entries {
					score := int64(e.Score)
					if j := k.read(e.Member.(string)); stateOf(key, score) == state && j.ID == cmp.Or(id, j.ID) {
						page = append(page, j.listed(max(score, -score)))
					}
					more = more && (state != errand.Ready || key != delayed(q) || score <= now)
				}
				if !yield(page, err) || err != nil {
					return
				}
			}
		}
	}
}

func (k *keys) page(ctx context.Context, key string, list bool, from, now int64) (entries []redis.Z, err error) {
	err = send(ctx, func(ctx context.Context) (err error) {
		if entries = nil; !list {
			entries, err = k.ZRangeWithScores(ctx, key, from, from+pageSize-1).Result()
			return err
		}
		members, err := k.LRange(ctx, key, from, from+pageSize-1).Result()
		for _, member := range members {
			entries = append(entries, redis.Z{Score: float64(now), Member: member})
		}
		return err
	})
	return entries, err
}
