package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/errand/errand/internal/sqlstore"
	"github.com/errand/errand/internal/wake"
)

// borrowedPool works on an application's pool. It holds a connection only for one step, since the
// pool may have just one.
type borrowedPool struct {
	lender *sqlstore.Lender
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

// borrow turns off the application's busy timeout meanwhile, since that wait ignores the context.
func (p *borrowedPool) borrow(ctx context.Context, use func(sqlstore.Conn) error) error {
	return p.lender.Lend(ctx, func(conn *sql.Conn) error {
		prepared := newPreparedConn(conn, p.tables)
		defer prepared.forget()
		var timeout int
		if err := sqlstore.One(ctx, prepared, sqlstore.SQL("PRAGMA busy_timeout"), &timeout); err != nil {
			return err
		}
		set := func(millis int) error {
			_, err := prepared.plainConn.Exec(ctx, sqlstore.SQL(fmt.Sprint("PRAGMA busy_timeout = ", millis)))
			return err
		}
		return cmp.Or(set(0), use(prepared), set(timeout))
	})
}

// Watch has no connection of its own to notice commits on, so it has watchers look for themselves.
func (p *borrowedPool) Watch(ctx context.Context, changed func()) {
	p.lender.Keep(ctx, func() {
		for wake.Sleep(ctx, 2*blindPoll) {
			changed()
		}
	})
}

func (p *borrowedPool) Announce() {}

func (p *borrowedPool) Close() error { return nil }
