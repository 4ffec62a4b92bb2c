package main

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
)

// Kind names the task for River.
func (payload) Kind() string { return "bench" }

// riverQueue pushes and works through one client, which lets River wake its own worker at once.
type riverQueue[Tx any] struct {
	client *river.Client[Tx]
	db     *sql.DB
	handle func(payload)
}

func openRiver[Tx any](ctx context.Context, driver riverdriver.Driver[Tx], db *sql.DB, tuned bool) (queue, error) {
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	q := &riverQueue[Tx]{db: db}
	config := &river.Config{
		Logger: quiet, Workers: river.NewWorkers(),
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 100}},
	}
	if tuned {
		config.FetchCooldown, config.FetchPollInterval = 2*time.Millisecond, 20*time.Millisecond
		config.Queues[river.QueueDefault] = river.QueueConfig{MaxWorkers: 2000}
	}
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[payload]) error {
		q.handle(job.Args)
		return nil
	}))
	q.client, err = river.NewClient(driver, config)
	return q, err
}

func (q *riverQueue[Tx]) push(ctx context.Context, p payload) error {
	_, err := q.client.Insert(ctx, p, nil)
	return err
}

func (q *riverQueue[Tx]) pushMany(ctx context.Context, ps []payload) error {
	return q.pushLater(ctx, ps, 0)
}

func (q *riverQueue[Tx]) pushLater(ctx context.Context, ps []payload, delay time.Duration) error {
	params := make([]river.InsertManyParams, len(ps))
	for i, p := range ps {
		if params[i].Args = p; delay > 0 {
			params[i].InsertOpts = &river.InsertOpts{ScheduledAt: time.Now().Add(delay)}
		}
	}
	_, err := q.client.InsertManyFast(ctx, params)
	return err
}

func (q *riverQueue[Tx]) work(ctx context.Context, handle func(payload)) error {
	q.handle = handle
	if err := q.client.Start(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	<-ctx.Done()
	return q.client.Stop(context.WithoutCancel(ctx))
}

func (q *riverQueue[Tx]) unfinished(ctx context.Context) (n int, err error) {
	err = q.db.QueryRowContext(ctx, `SELECT count(*) FROM river_job WHERE state <> 'completed'`).Scan(&n)
	return n, err
}
