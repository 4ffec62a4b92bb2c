package sqlstore

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/errand/errand/internal/wake"
)

// Lender lends out the connections of an application's pool. While a worker runs, it keeps one back.
// Otherwise handlers could take them all, and starve their own leases.
type Lender struct {
	db     *sql.DB
	spare  chan *sql.Conn
	keeper sync.Mutex
}

// NewLender returns a lender for db.
func NewLender(db *sql.DB) *Lender { return &Lender{db: db, spare: make(chan *sql.Conn, 1)} }

// Keep runs watch, with a spare connection if the pool is limited and has more than one.
func (l *Lender) Keep(ctx context.Context, watch func()) {
	var keeping sync.WaitGroup
	defer keeping.Wait()
	keeping.Go(func() {
		for live := l.db.Stats().MaxOpenConnections > 1; live; live = wake.Sleep(ctx, time.Second) {
			if l.keeper.TryLock() { // of several workers, one is enough
				l.keep(ctx)
				l.keeper.Unlock()
			}
		}
	})
	watch()
}

// keep holds a spare until ctx ends. Pings keep it alive, and show when it needs replacing.
func (l *Lender) keep(ctx context.Context) {
	conn, err := l.db.Conn(ctx)
	if err != nil {
		return
	}
	for ; err == nil; err = conn.PingContext(ctx) {
		l.spare <- conn
		live := wake.Sleep(ctx, time.Second)
		if <-l.spare; !live {
			break
		}
	}
	_ = conn.Close() // only hands it back to the pool
}

// Lend runs use on a connection of the pool, or on the spare if that comes free first.
func (l *Lender) Lend(ctx context.Context, use func(*sql.Conn) error) error {
	wait, stop := context.WithCancel(ctx)
	spare := make(chan *sql.Conn, 1)
	// The race for the spare starts late enough not to call off a connection that is being made.
	delay := time.Second
	if stats := l.db.Stats(); stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections {
		delay = 0
	}
	race := time.AfterFunc(delay, func() {
		select {
		case conn := <-l.spare:
			stop()
			spare <- conn
		case <-wait.Done():
			spare <- nil
		}
	})
	conn, err := l.db.Conn(wait)
	if err == nil {
		defer func() { _ = conn.Close() }() // only hands it back to the pool
	}
	if stop(); !race.Stop() {
		if kept := <-spare; kept != nil {
			defer func() { l.spare <- kept }()
			return use(kept)
		}
	}
	if err != nil {
		return err
	}
	return use(conn)
}
