// Package commit lets concurrent callers share one write to the store.
package commit

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/store"
)

// Group has at most one write under way. Changes that arrive meanwhile go out together in the next,
// so a batch grows with the load and a lone caller waits for nobody.
type Group struct {
	store store.Tx

	mu      sync.Mutex
	writing bool
	waiting []*call
}

type call struct {
	change  store.Change
	outcome store.Outcome
	err     error
	done    chan struct{}
	leave   func() // set once the change is on its way
}

// NewGroup returns a group that writes to st.
func NewGroup(st store.Tx) *Group { return &Group{store: st} }

// Apply makes one change and returns its outcome.
func (g *Group) Apply(ctx context.Context, change store.Change) (store.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return store.Outcome{}, err
	}
	g.mu.Lock()
	if !g.writing {
		g.writing = true
		g.mu.Unlock()
		defer g.handOver()
		return One(ctx, g.store, change)
	}
	c := &call{change: change, done: make(chan struct{})}
	g.waiting = append(g.waiting, c)
	g.mu.Unlock()
	select {
	case <-c.done:
		return c.outcome, c.err
	case <-ctx.Done():
		return store.Outcome{}, g.withdraw(c, ctx.Err())
	}
}

// One applies a single change.
func One(ctx context.Context, st store.Tx, change store.Change) (store.Outcome, error) {
	outcomes, err := st.Apply(ctx, []store.Change{change})
	if err != nil {
		return store.Outcome{}, err
	}
	return outcomes[0], nil
}

func (g *Group) withdraw(c *call, cause error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.leave != nil {
		c.leave()
		return fmt.Errorf("%w while the write was under way, so it may have been stored", cause)
	}
	g.waiting = slices.DeleteFunc(g.waiting, func(other *call) bool { return other == c })
	return cause
}

// handOver ends a lone caller's write. Those who came meanwhile get a goroutine, which ends with
// the last of them.
func (g *Group) handOver() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.writing = len(g.waiting) > 0; g.writing {
		go func() {
			for g.writeWaiting() {
			}
		}()
	}
}

// writeWaiting writes one batch, and reports whether there was one.
func (g *Group) writeWaiting() bool {
	g.gather()
	// The write belongs to no single caller. It is called off when all of them have left.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var present atomic.Int64
	leave := func() {
		if present.Add(-1) == 0 {
			cancel()
		}
	}
	g.mu.Lock()
	calls := g.waiting
	g.waiting, g.writing = nil, len(calls) > 0
	present.Store(int64(len(calls)))
	for _, c := range calls {
		c.leave = leave
	}
	g.mu.Unlock()
	if len(calls) == 0 {
		return false
	}
	g.write(ctx, calls)
	return true
}

// gather lets callers that are about to arrive join the batch, for as long as each yield brings
// more. Without it a steady crowd splits in two halves, and pays for twice the commits.
func (g *Group) gather() {
	const maxYields = 8
	for yields, before := 0, -1; yields < maxYields; yields++ {
		runtime.Gosched()
		g.mu.Lock()
		now := len(g.waiting)
		g.mu.Unlock()
		if now == before {
			return
		}
		before = now
	}
}

// write answers calls. If the store refuses them together, each half tries again, so that a bad
// change fails only its own caller.
func (g *Group) write(ctx context.Context, calls []*call) {
	changes := make([]store.Change, len(calls))
	for i, c := range calls {
		changes[i] = c.change
	}
	outcomes, err := g.store.Apply(ctx, changes)
	if err != nil && len(calls) > 1 && ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) {
		g.write(ctx, calls[:len(calls)/2])
		g.write(ctx, calls[len(calls)/2:])
		return
	}
	for i, c := range calls {
		if c.err = err; err == nil {
			c.outcome = outcomes[i]
		}
		close(c.done)
	}
}
