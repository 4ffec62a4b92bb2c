// Package sqlstore implements the store contract once for all SQL engines. An engine supplies its
// connections, and the few statements that SQL does not let it share.
package sqlstore

import (
	"context"
	"errors"

	"github.com/errand/errand/store"
)

// Statement is SQL with ? for its arguments. {jobs}, {records} and {schema} stand for the tables.
type Statement struct {
	SQL  string
	Args []any
}

// SQL makes a statement.
func SQL(text string, args ...any) Statement { return Statement{text, args} }

// Row is one row of a result.
type Row interface{ Scan(dest ...any) error }

// ErrEnough ends a query without an error, when the callback of [Conn.Query] returns it.
var ErrEnough = errors.New("enough rows")

// Conn runs statements, inside a transaction or outside of one.
type Conn interface {
	Exec(ctx context.Context, s Statement) (affected int, err error)
	Query(ctx context.Context, s Statement, each func(Row) error) error
}

// Pool gives out an engine's connections. It runs work again after faults that pass by themselves,
// so work must start afresh on each call.
type Pool interface {
	Read(ctx context.Context, work func(Conn) error) error
	// Write runs work in a transaction. pushed is roughly how many bytes of new jobs it brings in,
	// which an engine that is short of space refuses before other work.
	Write(ctx context.Context, pushed int, work func(Conn) error) error
	// Watch calls wake when another connection may have made a job Waiting, until ctx ends.
	Watch(ctx context.Context, wake func())
	Close() error
}

// Dialect is what differs between engines. Methods that take rows may split them over several
// statements, and return the number of rows that were affected.
type Dialect interface {
	// Migrations returns, for each schema version from 1, the statements that lead to it.
	Migrations() [][]string
	// HasSchema reports whether the table {schema} exists.
	HasSchema(ctx context.Context, conn Conn) (bool, error)
	// Now reads the store's clock.
	Now(ctx context.Context, conn Conn) (store.Time, error)
	// Lanes selects state, lane, head, total and due count, in the order of the contract.
	Lanes(query store.LaneQuery, now store.Time) Statement
	// Page reads what scan asks for.
	Page(ctx context.Context, conn Conn, scan store.Scan) ([]store.Job, error)
	// Take claims the due jobs of a page, and returns them as they were before.
	Take(ctx context.Context, conn Conn, scan store.Scan, lease store.When) ([]store.Job, error)
	// Insert adds jobs, and skips those whose ID or key exists.
	Insert(ctx context.Context, conn Conn, inserts []*store.Insert) (int, error)
	// Update applies renewals and moves whose revision matches. It skips, or fails with
	// [ErrConflict], a move whose key is held.
	Update(ctx context.Context, conn Conn, edits []*store.Edit) (int, error)
	// In turns values into one or more conditions, which together say that column is one of them.
	In(column string, values []any) []Statement
	// PutRecord ends an insert into {records} so that, if the name exists, it sets the value and the
	// time and adds to the revision.
	PutRecord() string
	// KeepRecord ends an insert into {records} so that it does nothing if the name exists.
	KeepRecord() string
}

// ErrConflict means that a guard failed, or may have. The transaction is rolled back and tried
// again with a closer look.
var ErrConflict = errors.New("a concurrent change got there first")
