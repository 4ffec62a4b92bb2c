package sqlite

import (
	"context"
	"database/sql"
	"strings"

	"github.com/errand/errand/internal/sqlstore"
	"github.com/errand/errand/internal/wake"
)

// borrowedPool works on an application's pool. It holds a connection only for one step, since the
// pool may have just one.
type borrowedPool struct {
	db     *sql.DB
	tables *strings.Replacer
	turn   *turn
}

func (p *borrowedPool) Read(ctx context.Context, work sqlstore.Work) error {
	return p.borrow(ctx, func(conn sqlstore.Conn) error {
		return waitWhile(ctx, isBusy, func() error { return work(ctx, conn) })
	})
}

func (p *borrowedPool) Write(ctx context.Context, _ int, work sqlstore.Work) error {
	if err := p.turn.take(ctx); err != nil {
		return err
	}
	defer p.turn.release()
	return p.borrow(ctx, func(conn sqlstore.Conn) error { return transact(ctx, conn, work) })
}

func (p *borrowedPool) borrow(ctx context.Context, use func(sqlstore.Conn) error) error {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return err
	}
	prepared := newPreparedConn(conn, p.tables)
	defer func() {
		prepared.forget()
		_ = conn.Close() // only hands it back to the pool
	}()
	return use(prepared)
}

// Watch cannot keep a connection to notice commits on, so it has watchers look for themselves.
func (p *borrowedPool) Watch(ctx context.Context, changed func()) {
	for wake.Sleep(ctx, 2*blindPoll) {
		changed()
	}
}

func (p *borrowedPool) Announce() {}

func (p *borrowedPool) Close() error { return nil }
