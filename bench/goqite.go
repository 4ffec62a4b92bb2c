package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"maragu.dev/goqite"
	"maragu.dev/goqite/jobs"
)

type goqiteQueue struct {
	db     *sql.DB
	queue  *goqite.Queue
	runner jobs.NewRunnerOpts
}

func goqiteWith(tuned bool) func(context.Context, string) (queue, error) {
	return func(ctx context.Context, path string) (queue, error) {
		db, err := openSQLite(path)
		if err != nil {
			return nil, err
		}
		q := goqiteQueue{db: db, queue: goqite.New(goqite.NewOpts{DB: db, Name: "bench"})}
		if q.runner.Queue = q.queue; tuned {
			q.runner.Limit, q.runner.PollInterval = 100, 100*time.Microsecond
		}
		if _, err := q.unfinished(ctx); err == nil {
			return q, nil
		}
		return q, q.createTable(ctx)
	}
}

// createTable runs the schema file that goqite leaves to its users.
func (q goqiteQueue) createTable(ctx context.Context) error {
	dir, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "maragu.dev/goqite").Output()
	if err != nil {
		return err
	}
	schema, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema_sqlite.sql"))
	if err != nil {
		return err
	}
	_, err = q.db.ExecContext(ctx, string(schema))
	return err
}

func goqiteMessage(p payload) goqite.Message {
	body, _ := json.Marshal(p)
	return goqite.Message{Body: body}
}

func (q goqiteQueue) push(ctx context.Context, p payload) error {
	_, err := jobs.Create(ctx, q.queue, "bench", goqiteMessage(p))
	return err
}

// pushMany shares a transaction, since goqite has no bulk call.
func (q goqiteQueue) pushMany(ctx context.Context, ps []payload) error {
	tx, err := q.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, p := range ps {
		if _, err := jobs.CreateTx(ctx, tx, q.queue, "bench", goqiteMessage(p)); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

func (q goqiteQueue) work(ctx context.Context, handle func(payload)) error {
	runner := jobs.NewRunner(q.runner)
	runner.Register("bench", func(_ context.Context, body []byte) error { return decodeFor(handle, body) })
	runner.Start(ctx)
	return nil
}

func (q goqiteQueue) unfinished(ctx context.Context) (n int, err error) {
	err = q.db.QueryRowContext(ctx, `SELECT count(*) FROM goqite`).Scan(&n)
	return n, err
}
