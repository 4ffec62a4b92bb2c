package sqlstore

import (
	"context"
	"database/sql"
	"errors"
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
func Savepoint(ctx context.Context, conn Conn, work func(Conn) error) error {
	if _, err := conn.Exec(ctx, SQL(`SAVEPOINT errand`)); err != nil {
		return err
	}
	failure := work(conn)
	ctx = context.WithoutCancel(ctx)
	if failure != nil {
		if _, err := conn.Exec(ctx, SQL(`ROLLBACK TO SAVEPOINT errand`)); err != nil {
			return failure // the engine has ended the whole transaction
		}
	}
	_, err := conn.Exec(ctx, SQL(`RELEASE SAVEPOINT errand`))
	return errors.Join(failure, err)
}
