package web

import (
	"context"
	"sync"
	"time"
)

// cached is a value that is slow to work out in a large store. It is reused for a hundred times as long as
// that took, so that looking costs the workers 1%. One that is quick is always new.
type cached[T any] struct {
	load func(context.Context) (T, error)

	mu      sync.Mutex
	value   T
	err     error
	at      time.Time // when the value was read, if there is one
	until   time.Time
	changes int
	loading chan struct{}
}

const (
	quick     = 10 * time.Millisecond
	loadLimit = time.Minute
	// newerWait is how long a request that could have the last value waits for a newer one.
	newerWait = 100 * time.Millisecond
)

func (c *cached[T]) get(ctx context.Context) (value T, at time.Time, err error) {
	c.mu.Lock()
	if c.loading == nil && !time.Now().Before(c.until) {
		c.loading = make(chan struct{})
		go c.reload(context.WithoutCancel(ctx), c.changes)
	}
	loading, stale := c.loading, (<-chan time.Time)(nil)
	if !c.at.IsZero() && c.err == nil {
		stale = time.After(newerWait)
	}
	c.mu.Unlock()
	if loading != nil {
		select {
		case <-loading:
		case <-stale:
		case <-ctx.Done():
			return value, at, ctx.Err()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.value, c.at, c.err
}

func (c *cached[T]) reload(ctx context.Context, changes int) {
	ctx, cancel := context.WithTimeout(ctx, loadLimit)
	defer cancel()
	began := time.Now()
	value, err := c.load(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if cost := time.Since(began); cost > quick && err == nil && changes == c.changes {
		c.until = began.Add(min(100*cost, 2*time.Minute))
	}
	c.value, c.err, c.at = value, err, began
	close(c.loading)
	c.loading = nil
}

// expire is called after something has been changed.
func (c *cached[T]) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.until, c.changes = time.Time{}, c.changes+1
}

func (c *cached[T]) latest(ctx context.Context) (T, error) {
	value, _, err := c.get(ctx)
	return value, err
}
