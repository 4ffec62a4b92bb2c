package testenv

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/store"
)

// UseUpPool checks that on a store that wraps db, handlers can hold all its connections for longer
// than a lease, and still run once.
func UseUpPool(t *testing.T, st store.Store, db *sql.DB) {
	const lease = 3 * time.Second
	db.SetMaxOpenConns(3)
	c := NewClient(t, st)
	var runs atomic.Int64
	c.Start(errand.Lease(lease), errand.HandleAny(func(ctx context.Context, _ *errand.Job) error {
		runs.Add(1)
		conn, err := db.Conn(ctx)
		if err != nil {
			return err
		}
		time.Sleep(lease)
		return errors.Join(ctx.Err(), conn.Close())
	}))
	Eventually(t, "the worker is up", func() bool { workers, _ := c.Workers(t.Context()); return len(workers) > 0 })
	c.Add(errand.Request{Task: "t"}, errand.Request{Task: "t"}, errand.Request{Task: "t"})
	c.Await(Counts{Done: 3})
	Equal(t, "runs", runs.Load(), 3)
}
