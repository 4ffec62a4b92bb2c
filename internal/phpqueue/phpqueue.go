// Package phpqueue works on the queues of think-queue and Laravel in place, in their own formats and
// safely beside their own workers.
//
// It differs from those in two ways. A reservation does not raise a job's attempts, a release does. So
// a job that was claimed ahead, or whose worker was killed, loses no try. And a reservation is dated
// so that it lapses when the lease ends, whatever the application's retry_after.
package phpqueue

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/address"
	"github.com/errand/errand/internal/remote"
	"github.com/errand/errand/store"
)

// Settings is what an application says of one of its queue connections. It holds passwords.
type Settings struct {
	Connection string      `json:"connection"`
	Address    address.URL `json:"address"` // mysql, postgres, sqlite, redis or rediss
	Table      string      `json:"table"`
	Columns    Columns     `json:"columns"`
	// RetryAfter is the seconds after which a reservation lapses, unless they NeverLapse.
	RetryAfter int64 `json:"retryAfter"`
	NeverLapse bool  `json:"neverLapse"`
	// FirstAttempt is the attempts of a new payload on Redis.
	FirstAttempt int `json:"firstAttempt"`
	// Notify says that a list on Redis has an entry for each ready job.
	Notify bool `json:"notify"`
	// Failed is nil if the application keeps failed jobs in no table.
	Failed *FailedTable `json:"failed"`
}

// Queue is one queue of a connection.
type Queue struct {
	Name string `json:"name"`
	Key  string `json:"key"` // its list on Redis, or what the column "queue" holds
}

// source is a table, or the keys on a Redis. Times are Unix seconds by this machine's clock, which is
// also what the frameworks use.
type source interface {
	// ready reports whether a job is due. Unless it is thorough, it may miss one for a few seconds.
	ready(ctx context.Context, q Queue, thorough bool) (bool, error)
	// reserve ends its batch after the job with which the payloads reach maxBytes.
	reserve(ctx context.Context, q Queue, limit, maxBytes int, end int64) ([]*Job, error)
	// settle takes steps on one queue, and says for each whether the reservation was no longer ours.
	settle(ctx context.Context, q Queue, steps []step) (stale []bool, err error)
	push(ctx context.Context, q Queue, payload []byte) error
	count(ctx context.Context, q Queue) (errand.QueueStats, error)
	// list yields a page at a time, and skips all but the job with the ID if there is one.
	list(ctx context.Context, q Queue, state errand.State, id string) iter.Seq2[[]errand.Job, error]
	Close() error
}

type op string

const (
	remove   op = "remove"
	renew    op = "renew"
	giveBack op = "give back" // to the front of the queue, as it was
	release  op = "release"   // to the back, with one more attempt
)

type step struct {
	op  op
	job *Job
	at  int64 // the new end of the reservation, or when the released job is due
}

// Connection is an open queue connection.
type Connection struct {
	Settings
	source source
	failed *database
}

// Open connects and checks the table. If the server is away, the error is a [store.ErrUnavailable].
func Open(ctx context.Context, s Settings) (*Connection, error) {
	c := &Connection{Settings: s}
	var err error
	if s.Table == "" {
		c.source, err = openKeys(ctx, s)
	} else {
		c.source, err = openTable(ctx, s)
	}
	if err == nil && s.Failed != nil {
		if c.failed, err = openDatabase(s.Failed.Address); err != nil {
			err = errors.Join(fmt.Errorf("the failed jobs' database: %w", err), c.source.Close())
		}
	}
	if remote.Broken(err) && !errors.Is(err, store.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", store.ErrUnavailable, err)
	}
	if err != nil {
		return nil, fmt.Errorf("queue connection %q at %s: %w", s.Connection, &s.Address, err)
	}
	return c, nil
}

// Push adds a payload that has been used before as a new job, with all its attempts.
func (c *Connection) Push(ctx context.Context, q Queue, payload []byte) error {
	return c.source.push(ctx, q, payload)
}

// Close ends the connections.
func (c *Connection) Close() error {
	if c.failed == nil {
		return c.source.Close()
	}
	return errors.Join(c.source.Close(), c.failed.Close())
}
