package phpqueue

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"

	"github.com/errand/errand/internal/address"
	"github.com/errand/errand/internal/mysqlconn"
	"github.com/errand/errand/internal/postgresconn"
	"github.com/errand/errand/internal/remote"
	"github.com/errand/errand/internal/sqlstore"
)

// database is an application's SQL database, on connections that no job can touch.
type database struct {
	*sql.DB
	judge     func(error) remote.Fault
	quote     string
	numbered  bool   // its parameters are $1, $2
	forUpdate string // locks the rows of a SELECT
	byID      string // keeps a statement from walking, and so locking, other rows than those it names
}

// own returns a copy of u whose parameters can be taken.
func own(u address.URL) *address.URL {
	params := url.Values{}
	maps.Copy(params, u.Params)
	u.Params = params
	return &u
}

func openDatabase(u address.URL) (*database, error) {
	switch u.Scheme {
	case "mysql":
		db, err := openMySQL(own(u))
		return &database{DB: db, judge: mysqlconn.Judge, quote: "`", forUpdate: " FOR UPDATE", byID: " FORCE INDEX (PRIMARY)"}, err
	case "postgres":
		config, err := postgresconn.Configure(own(u))
		if err != nil {
			return nil, err
		}
		return &database{DB: stdlib.OpenDB(*config.ConnConfig), judge: postgresconn.Judge, quote: `"`, numbered: true, forUpdate: " FOR UPDATE"}, nil
	case "sqlite":
		// The leading slash is for Windows. The file's journal mode is the application's business.
		file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(u.Database), "/"), RawQuery: "mode=rw&_txlock=immediate&_pragma=busy_timeout(4000)"}
		connector, err := sqlite.NewConnector(file.String())
		if err != nil {
			return nil, err
		}
		db := sql.OpenDB(connector)
		db.SetMaxOpenConns(1)
		return &database{DB: db, judge: func(error) remote.Fault { return remote.Final }, quote: `"`}, nil
	}
	return nil, fmt.Errorf("its database driver %q is not supported; MySQL, MariaDB, PostgreSQL and SQLite are", u.Scheme)
}

// openMySQL uses the application's character set and time zone, so that both read the same.
func openMySQL(u *address.URL) (*sql.DB, error) {
	charset, zone := u.Take("charset"), u.Take("time_zone")
	config, err := mysqlconn.Configure(u)
	if err == nil && charset != "" {
		err = config.Apply(mysql.Charset(charset, ""))
		config.InterpolateParams = strings.HasPrefix(charset, "utf8") // in GBK and its like, that is not safe
	}
	if err != nil {
		return nil, err
	}
	if zone != "" {
		config.Params["time_zone"] = "'" + strings.ReplaceAll(zone, "'", "") + "'"
	}
	return mysqlconn.Open(config)
}

// name quotes a table's name, which may start with that of a schema.
func (d *database) name(table string) string {
	return d.quote + strings.NewReplacer(".", d.quote+"."+d.quote, d.quote, d.quote+d.quote).Replace(table) + d.quote
}

func (d *database) text(statement string) string {
	if !d.numbered {
		return statement
	}
	parts := strings.Split(statement, "?")
	for i := range len(parts) - 1 {
		parts[i] += "$" + strconv.Itoa(i+1)
	}
	return strings.Join(parts, "")
}

// session runs statements on the database, or in one of its transactions.
type session struct {
	*database
	querier sqlstore.Querier
}

func (s session) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.querier.ExecContext(ctx, s.text(statement), args...)
	return err
}

func (s session) query(ctx context.Context, each func(sqlstore.Row) error, statement string, args ...any) error {
	rows, err := s.querier.QueryContext(ctx, s.text(statement), args...)
	if err != nil {
		return err
	}
	return sqlstore.Each(rows, each)
}

// read and write call work again after a deadlock or a broken connection.
func (d *database) read(ctx context.Context, work func(context.Context, session) error) error {
	return remote.Send(ctx, 0, d.judge, func(ctx context.Context) error { return work(ctx, session{d, d.DB}) })
}

func (d *database) write(ctx context.Context, work func(context.Context, session) error) error {
	return remote.Send(ctx, 0, d.judge, func(ctx context.Context) error {
		conn, err := d.Conn(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		return sqlstore.InTransaction(ctx, conn, func(tx *sql.Tx) error { return work(ctx, session{d, tx}) })
	})
}

// one reads a single row.
func (d *database) one(ctx context.Context, into []any, statement string, args ...any) error {
	return d.read(ctx, func(ctx context.Context, s session) error {
		return s.query(ctx, func(row sqlstore.Row) error { return row.Scan(into...) }, statement, args...)
	})
}
