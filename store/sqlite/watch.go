package sqlite

import (
	"context"
	"time"

	"github.com/errand/errand/internal/sqlstore"
	"github.com/errand/errand/internal/wake"
)

// Other processes' commits are noticed by polling a counter in shared memory: often after a sign of
// life, and ever more rarely. The slowest rate sets the CPU use of an idle worker.
const (
	fastestPoll = 500 * time.Microsecond
	blindPoll   = 25 * time.Millisecond  // the slowest, where polls are all there is
	guidedPoll  = 200 * time.Millisecond // the slowest, where the system reports writes to the log
)

// logWrites waits for at most d, and reports whether the log has been written to. A commit becomes
// visible only some time after its writes.
type logWrites func(d time.Duration) bool

func (p *filePool) Watch(ctx context.Context, changed func()) {
	// The counter is comparable only on one connection. Without one, watchers still have their polls.
	conn, err := p.db.Conn(ctx)
	if err != nil {
		<-ctx.Done()
		return
	}
	watcher := newPreparedConn(conn, p.tables)
	defer func() {
		watcher.forget()
		_ = conn.Close() // only hands it back to the pool
	}()
	written, slowest := watchLog(ctx, p.reserve.database+"-wal"), guidedPoll
	if written == nil {
		written, slowest = func(d time.Duration) bool { return !wake.Sleep(ctx, d) }, blindPoll
	}
	var seen, version int64
	for pause := fastestPoll; ctx.Err() == nil; pause = min(2*pause, slowest) {
		if written(pause) {
			pause = fastestPoll
			wake.Sleep(ctx, fastestPoll)
		}
		if sqlstore.One(ctx, watcher, sqlstore.SQL("PRAGMA data_version"), &version) == nil && version != seen {
			seen, pause = version, fastestPoll
			changed()
		}
	}
}

// Announce has nothing to do, since watchers notice commits by themselves.
func (p *filePool) Announce() {}
