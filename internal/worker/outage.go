package worker

import (
	"log/slog"
	"sync"
	"time"
)

// outage logs a failing store when it starts, once a minute while it lasts, and when it is over.
type outage struct {
	log *slog.Logger

	mu                  sync.Mutex
	began, last, logged time.Time
}

func (o *outage) failed(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = time.Now()
	if o.began.IsZero() {
		o.began = o.last
	} else if o.last.Sub(o.logged) < time.Minute {
		return
	}
	o.logged = o.last
	o.log.Error("the store is failing; the worker keeps trying", "error", err)
}

// worked notes a write that landed. Some requests may work while others go on failing, so the
// outage is over only when none has failed for a while.
func (o *outage) worked() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.began.IsZero() && time.Since(o.last) > 2*maxRetryWait {
		o.log.Info("the store is back", "away", o.last.Sub(o.began).Round(time.Second))
		o.began = time.Time{}
	}
}

const maxRetryWait = time.Second

// retryWait returns the wait that follows one of the given length.
func retryWait(last time.Duration) time.Duration {
	return min(max(2*last, 20*time.Millisecond), maxRetryWait)
}
