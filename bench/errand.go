package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/store"
)

var benchTask = errand.NewTask[payload]("bench")

// errandQueue sets no option anywhere.
type errandQueue struct {
	client *errand.Client
	store  store.Store
}

func errandOn[S store.Store](open func(context.Context, string, ...store.Option) (S, error)) func(context.Context, string) (queue, error) {
	return func(ctx context.Context, address string) (queue, error) {
		st, err := open(ctx, address)
		return errandQueue{errand.New(st, errand.Logger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))), st}, err
	}
}

func (q errandQueue) push(ctx context.Context, p payload) error {
	_, err := benchTask.Push(ctx, q.client, p)
	return err
}

func (q errandQueue) pushMany(ctx context.Context, ps []payload) error {
	return q.pushLater(ctx, ps, 0)
}

func (q errandQueue) pushLater(ctx context.Context, ps []payload, delay time.Duration) error {
	_, err := benchTask.PushMany(ctx, q.client, ps, errand.After(delay))
	return err
}

func (q errandQueue) work(ctx context.Context, handle func(payload)) error {
	return q.client.Run(ctx, benchTask.Handle(func(_ context.Context, p payload) error {
		handle(p)
		return nil
	}))
}

func (q errandQueue) unfinished(ctx context.Context) (n int, err error) {
	stats, err := q.client.Stats(ctx)
	for _, s := range stats {
		n += s.Ready + s.Scheduled + s.Running + s.Blocked + s.Failed
	}
	return n, err
}
