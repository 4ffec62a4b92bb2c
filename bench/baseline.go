package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/internal/address"
)

// baseline works as Laravel's database queue does, in Go: one transaction reserves a job, and one
// statement deletes it. It polls every 100 ms, where Laravel sleeps for 3 s.
type baseline struct {
	db      *sql.DB
	workers int
}

func baselineWith(workers int) func(context.Context, string) (queue, error) {
	return func(ctx context.Context, url string) (queue, error) {
		u, err := address.Parse(url)
		if err != nil {
			return nil, err
		}
		db, err := sql.Open("mysql", u.User+"@tcp("+u.Host+")/"+u.Database+"?interpolateParams=true")
		if err != nil {
			return nil, err
		}
		db.SetMaxIdleConns(64)
		_, err = db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS jobs (
			id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, queue VARCHAR(255) NOT NULL, payload LONGTEXT NOT NULL,
			attempts TINYINT UNSIGNED NOT NULL, reserved_at INT UNSIGNED, available_at INT UNSIGNED NOT NULL,
			created_at INT UNSIGNED NOT NULL, KEY (queue))`)
		return baseline{db, workers}, err
	}
}

func (b baseline) push(ctx context.Context, p payload) error { return b.pushMany(ctx, []payload{p}) }

func (b baseline) pushMany(ctx context.Context, ps []payload) error {
	var args []any
	now := time.Now().Unix()
	for _, p := range ps {
		body, _ := json.Marshal(p)
		args = append(args, string(body), now, now)
	}
	_, err := b.db.ExecContext(ctx, `INSERT INTO jobs (queue, attempts, payload, available_at, created_at) VALUES `+
		strings.Repeat(`, ('default', 0, ?, ?, ?)`, len(ps))[2:], args...)
	return err
}

func (b baseline) work(ctx context.Context, handle func(payload)) error {
	var group errgroup.Group
	for range b.workers {
		group.Go(func() error {
			for ctx.Err() == nil {
				switch err := b.runOne(context.WithoutCancel(ctx), handle); {
				case errors.Is(err, sql.ErrNoRows):
					time.Sleep(100 * time.Millisecond)
				case err != nil && !isDeadlock(err):
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func isDeadlock(err error) bool { return errors.Is(err, &mysql.MySQLError{Number: 1213}) }

func (b baseline) runOne(ctx context.Context, handle func(payload)) error {
	tx, err := b.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	var id int64
	var body []byte
	now := time.Now().Unix()
	err = tx.QueryRowContext(ctx, `SELECT id, payload FROM jobs
		WHERE queue = 'default' AND (reserved_at IS NULL AND available_at <= ? OR reserved_at <= ?)
		ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED`, now, now-90).Scan(&id, &body)
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE jobs SET reserved_at = ?, attempts = attempts + 1 WHERE id = ?`, now, id)
	}
	if err != nil {
		return errors.Join(err, tx.Rollback())
	}
	if err := errors.Join(tx.Commit(), decodeFor(handle, body)); err != nil {
		return err
	}
	for {
		if _, err := b.db.ExecContext(ctx, `DELETE FROM jobs WHERE id = ?`, id); !isDeadlock(err) {
			return err
		}
	}
}

func (b baseline) unfinished(ctx context.Context) (n int, err error) {
	err = b.db.QueryRowContext(ctx, `SELECT COUNT(*) FROM jobs`).Scan(&n)
	return n, err
}
