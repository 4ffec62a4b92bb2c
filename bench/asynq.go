package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hibiken/asynq"
	"golang.org/x/sync/errgroup"
)

type asynqQueue struct {
	redis  asynq.RedisConnOpt
	client *asynq.Client
	config asynq.Config
}

func asynqWith(tuned bool) func(context.Context, string) (queue, error) {
	return func(_ context.Context, url string) (queue, error) {
		redis, err := asynq.ParseRedisURI(url)
		if err != nil {
			return nil, err
		}
		q := asynqQueue{redis, asynq.NewClient(redis), asynq.Config{LogLevel: asynq.ErrorLevel}}
		if tuned {
			q.config.Concurrency, q.config.TaskCheckInterval, q.config.DelayedTaskCheckInterval = 100, 10*time.Millisecond, 10*time.Millisecond
		}
		return q, nil
	}
}

func (q asynqQueue) push(ctx context.Context, p payload) error { return q.enqueue(ctx, p) }

func (q asynqQueue) enqueue(ctx context.Context, p payload, options ...asynq.Option) error {
	body, _ := json.Marshal(p)
	_, err := q.client.EnqueueContext(ctx, asynq.NewTask("bench", body), options...)
	return err
}

// pushMany pushes side by side, since asynq has no bulk call.
func (q asynqQueue) pushMany(ctx context.Context, ps []payload) error { return q.pushLater(ctx, ps, 0) }

func (q asynqQueue) pushLater(ctx context.Context, ps []payload, delay time.Duration) error {
	var group errgroup.Group
	group.SetLimit(64)
	for _, p := range ps {
		group.Go(func() error { return q.enqueue(ctx, p, asynq.ProcessIn(delay)) })
	}
	return group.Wait()
}

func (q asynqQueue) work(ctx context.Context, handle func(payload)) error {
	server := asynq.NewServer(q.redis, q.config)
	err := server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error { return decodeFor(handle, task.Payload()) }))
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Shutdown()
	return nil
}

func (q asynqQueue) unfinished(context.Context) (int, error) {
	info, err := asynq.NewInspector(q.redis).GetQueueInfo("default")
	if err != nil {
		return 0, err
	}
	return info.Size, nil
}
