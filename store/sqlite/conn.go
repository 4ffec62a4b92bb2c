package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"

	"github.com/errand/errand/internal/sqlstore"
)

// Statements run without their context's cancellation. They are short and local, watching a context
// costs a goroutine each, and an interrupted statement rolls back its whole transaction. The waits
// for locks, which can be long, do end with the context.

// plainConn parses each statement anew.
type plainConn struct {
	sqlstore.Querier
	tables *strings.Replacer
}

func (c plainConn) Exec(ctx context.Context, s sqlstore.Statement) (int, error) {
	return sqlstore.Affected(c.ExecContext(context.WithoutCancel(ctx), c.tables.Replace(s.SQL), s.Args...))
}

func (c plainConn) Query(ctx context.Context, s sqlstore.Statement, each func(sqlstore.Row) error) error {
	rows, err := c.QueryContext(context.WithoutCancel(ctx), c.tables.Replace(s.SQL), s.Args...)
	if err != nil {
		return err
	}
	return sqlstore.Each(rows, each)
}

// txConn is a caller's transaction, which may not hold the write lock yet.
type txConn struct{ plainConn }

func (c txConn) Exec(ctx context.Context, s sqlstore.Statement) (n int, err error) {
	err = waitWhile(ctx, isLockHeld, func() (err error) {
		n, err = c.plainConn.Exec(ctx, s)
		return err
	})
	switch {
	case isBusy(err):
		err = fmt.Errorf("%w; start the transaction with BEGIN IMMEDIATE (_txlock=immediate), so that it can write after reading", err)
	case err != nil && strings.Contains(err.Error(), "no such table"):
		err = fmt.Errorf("%w; the transaction must be on the store's own database", err)
	}
	return n, err
}

// preparedConn parses each statement once. The dialect makes a bounded number of different ones.
type preparedConn struct {
	plainConn
	mu         sync.Mutex
	statements map[string]*sql.Stmt
}

func newPreparedConn(q sqlstore.Querier, tables *strings.Replacer) *preparedConn {
	return &preparedConn{plainConn: plainConn{q, tables}, statements: map[string]*sql.Stmt{}}
}

func (c *preparedConn) prepared(ctx context.Context, text string) (stmt *sql.Stmt, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stmt = c.statements[text]; stmt == nil {
		if stmt, err = c.PrepareContext(ctx, c.tables.Replace(text)); err == nil {
			c.statements[text] = stmt
		}
	}
	return stmt, err
}

func (c *preparedConn) Exec(ctx context.Context, s sqlstore.Statement) (int, error) {
	ctx = context.WithoutCancel(ctx)
	stmt, err := c.prepared(ctx, s.SQL)
	if err != nil {
		return 0, err
	}
	return sqlstore.Affected(stmt.ExecContext(ctx, s.Args...))
}

func (c *preparedConn) Query(ctx context.Context, s sqlstore.Statement, each func(sqlstore.Row) error) error {
	ctx = context.WithoutCancel(ctx)
	stmt, err := c.prepared(ctx, s.SQL)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(ctx, s.Args...)
	if err != nil {
		return err
	}
	return sqlstore.Each(rows, each)
}

// forget closes the statements. SQLite does not close a connection that still has some.
func (c *preparedConn) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stmt := range c.statements {
		_ = stmt.Close() // it repeats the statement's last error, which its caller has seen
	}
	clear(c.statements)
}
