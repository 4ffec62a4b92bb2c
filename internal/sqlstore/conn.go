package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"iter"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/store"
)

// One runs a query that gives one row, and scans it into dest.
func One(ctx context.Context, conn Conn, s Statement, dest ...any) error {
	return conn.Query(ctx, s, func(row Row) error { return row.Scan(dest...) })
}

// Affected turns what database/sql returns for a statement into the result of [Conn.Exec].
func Affected(result sql.Result, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// Each passes rows to the callback of [Conn.Query], and closes them.
func Each(rows *sql.Rows, each func(Row) error) error {
	for rows.Next() {
		if err := each(rows); errors.Is(err, ErrEnough) {
			break
		} else if err != nil {
			return errors.Join(err, rows.Close())
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return rows.Close()
}

// Savepoint runs work so that, if it fails, the surrounding transaction is as it was before.
func Savepoint(ctx context.Context, conn Conn, work Work) error {
	if _, err := conn.Exec(ctx, SQL(`SAVEPOINT errand`)); err != nil {
		return err
	}
	failure := work(ctx, conn)
	ctx = context.WithoutCancel(ctx)
	if failure != nil {
		if _, err := conn.Exec(ctx, SQL(`ROLLBACK TO SAVEPOINT errand`)); err != nil {
			return failure // the engine has ended the whole transaction
		}
	}
	_, err := conn.Exec(ctx, SQL(`RELEASE SAVEPOINT errand`))
	return errors.Join(failure, err)
}

// Querier is what sql.DB, sql.Conn and sql.Tx have in common.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// InTransaction runs work under READ COMMITTED, where a statement sees what others have just
// committed and locks no gaps.
func InTransaction(ctx context.Context, conn *sql.Conn, work func(*sql.Tx) error) error {
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // if it fails, the connection is gone, and so is the transaction
		return err
	}
	return tx.Commit()
}

// ExecAll runs a statement for each part, and adds up the affected rows.
func ExecAll[P any](ctx context.Context, conn Conn, parts iter.Seq[P], statement func(P) Statement) (affected int, err error) {
	for part := range parts {
		n, err := conn.Exec(ctx, statement(part))
		if err != nil {
			return 0, err
		}
		affected += n
	}
	return affected, nil
}

// Split cuts rows into parts within both limits. A row that is too large by itself is a part alone.
func Split[R any](rows []R, maxRows, maxBytes int, size func(R) int) (parts [][]R) {
	start, bytes := 0, 0
	for i, row := range rows {
		if bytes += size(row); i > start && (i-start == maxRows || bytes > maxBytes) {
			parts, start, bytes = append(parts, rows[start:i]), i, size(row)
		}
	}
	return append(parts, rows[start:])
}

// SplitInserts is Split for jobs.
func SplitInserts(inserts []*store.Insert, maxRows, maxBytes int) [][]*store.Insert {
	return Split(inserts, maxRows, maxBytes, batch.Size)
}
