package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/errand/errand/internal/remote"
	"github.com/errand/errand/internal/sqlstore"
)

// pool implements [sqlstore.Pool].
type pool struct {
	lender *sqlstore.Lender
	owned  *sql.DB // nil for an application's pool
	tables *strings.Replacer
	poller remote.Poller
}

func (p *pool) Read(ctx context.Context, work sqlstore.Work) error {
	return p.send(ctx, 0, func(ctx context.Context, c *sql.Conn) error { return work(ctx, conn{c, p.tables}) })
}

func (p *pool) Write(ctx context.Context, pushed int, work sqlstore.Work) error {
	p.poller.Active()
	return p.send(ctx, pushed, func(ctx context.Context, c *sql.Conn) error {
		return sqlstore.InTransaction(ctx, c, func(tx *sql.Tx) error { return work(ctx, conn{tx, p.tables}) })
	})
}

func (p *pool) send(ctx context.Context, bytes int, use func(context.Context, *sql.Conn) error) error {
	return remote.Send(ctx, bytes, judge, func(ctx context.Context) error {
		return p.lender.Lend(ctx, func(c *sql.Conn) error {
			err := use(ctx, c)
			if number(err) == errReadOnly { // after a failover, a new connection may lead to the new primary
				_ = c.Raw(func(any) error { return driver.ErrBadConn })
			}
			return err
		})
	})
}

// Announce has nothing to send, since MySQL has no notifications.
func (p *pool) Announce() {}

func (p *pool) Watch(ctx context.Context, changed func()) {
	p.lender.Keep(ctx, func() { p.poller.Run(ctx, changed) })
}

func (p *pool) Close() error {
	if p.owned == nil {
		return nil
	}
	return p.owned.Close()
}

// conn is a pool or a transaction.
type conn struct {
	sqlstore.Querier
	tables *strings.Replacer
}

func (c conn) Exec(ctx context.Context, s sqlstore.Statement) (int, error) {
	n, err := sqlstore.Affected(c.ExecContext(ctx, c.tables.Replace(s.SQL), s.Args...))
	if number(err) == errDuplicate {
		err = fmt.Errorf("%w: %w", sqlstore.ErrConflict, err)
	}
	return n, err
}

func (c conn) Query(ctx context.Context, s sqlstore.Statement, each func(sqlstore.Row) error) error {
	rows, err := c.QueryContext(ctx, c.tables.Replace(s.SQL), s.Args...)
	if err != nil {
		return err
	}
	return sqlstore.Each(rows, each)
}

// impatient limits the handshake too, where the driver's own timeout covers only the dial.
type impatient struct{ driver.Connector }

func (c impatient) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.ConnectTimeout)
	defer cancel()
	return c.Connector.Connect(ctx)
}

// The server's error numbers.
const (
	errTooManyConnections = 1040
	errShuttingDown       = 1053
	errDuplicate          = 1062
	errSyntax             = 1064
	errLockTimeout        = 1205
	errDeadlock           = 1213
	errReadOnly           = 1290
	errInterrupted        = 1317
	errKilled             = 1927
	errIdle               = 4031
)

func number(err error) int {
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return int(server.Number)
	}
	return 0
}

func judge(err error) remote.Fault {
	switch number(err) {
	case errDeadlock, errLockTimeout:
		return remote.Contended
	case errTooManyConnections, errShuttingDown, errReadOnly, errInterrupted, errKilled, errIdle:
		return remote.Away
	}
	if remote.Broken(err) || errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, sql.ErrTxDone) || errors.Is(err, sql.ErrConnDone) {
		return remote.Away
	}
	return remote.Final
}
