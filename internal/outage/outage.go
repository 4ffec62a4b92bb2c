// Package outage lets long-running parts call the store, with one log of its outages for all of them.
package outage

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/errand/errand/store"
)

// CallTimeout gives up on a store that has gone silent, so that the next try gets a new connection.
const CallTimeout = 5 * time.Second

// Link is a store and a log. It logs an outage when it starts, once a minute while it lasts, and
// when it is over.
type Link struct {
	Store store.Store
	Log   *slog.Logger

	mu                  sync.Mutex
	began, last, logged time.Time
}

// Call makes one request to the store.
func Call[Q, A any](ctx context.Context, l *Link, method func(context.Context, Q) (A, error), request Q) (A, error) {
	limited, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	answer, err := method(limited, request)
	if err != nil && ctx.Err() == nil {
		l.failed(err)
	}
	return answer, err
}

// Apply makes one change.
func (l *Link) Apply(ctx context.Context, change store.Change) (store.Outcome, error) {
	outcomes, err := Call(ctx, l, l.Store.Apply, []store.Change{change})
	if err != nil {
		return store.Outcome{}, err
	}
	l.Worked()
	return outcomes[0], nil
}

// Record reads one record. If there is none, the result has only its name.
func (l *Link) Record(ctx context.Context, name string) (store.Record, error) {
	records, err := Call(ctx, l, l.Store.Records, name)
	if len(records) == 0 || records[0].Name != name {
		return store.Record{Name: name}, err
	}
	return records[0], err
}

// Forget deletes a record on the way out, also if ctx has ended. If that fails, the record lapses.
func (l *Link) Forget(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if record, err := l.Record(ctx, name); err == nil && record.Rev > 0 {
		_, _ = l.Apply(ctx, store.Change{Writes: []store.Write{record.Delete()}})
	}
}

func (l *Link) failed(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = time.Now()
	if l.began.IsZero() {
		l.began = l.last
	} else if l.last.Sub(l.logged) < time.Minute {
		return
	}
	l.logged = l.last
	l.Log.Error("the store is failing; the worker keeps trying", "error", err)
}

// Worked notes a write that landed. Some requests may work while others go on failing, so the
// outage is over only when none has failed for a while.
func (l *Link) Worked() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.began.IsZero() && time.Since(l.last) > 2*maxRetryWait {
		l.Log.Info("the store is back", "away", l.last.Sub(l.began).Round(time.Second))
		l.began = time.Time{}
	}
}

const maxRetryWait = time.Second

// NextWait returns the wait that follows one of the given length.
func NextWait(last time.Duration) time.Duration {
	return min(max(2*last, 20*time.Millisecond), maxRetryWait)
}
