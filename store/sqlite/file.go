package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/errand/errand/internal/sqlstore"
	"github.com/errand/errand/store"
)

// filePool is the store's own connections to its file: one that writes, and some that read.
type filePool struct {
	db      *sql.DB
	tables  *strings.Replacer
	readers *preparedConn
	reserve reserve

	turn   *turn
	conn   *sql.Conn
	writer *preparedConn
	file   fs.FileInfo // as it was when opened
	seen   time.Time   // when it was last found in its place
}

var writerSettings = []string{
	"PRAGMA journal_mode = WAL",
	"PRAGMA synchronous = FULL",
	"PRAGMA fullfsync = ON", // on macOS, plain fsync stops at the drive's cache
	"PRAGMA cache_size = -16384",
	"PRAGMA temp_store = MEMORY",
	"PRAGMA journal_size_limit = 33554432",
}

func openFile(ctx context.Context, path string, o store.Options) (*filePool, error) {
	// The leading slash is for Windows, where paths start with a drive.
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	connector, err := sqlite.NewConnector(address.String())
	if err != nil {
		return nil, err
	}
	p := &filePool{db: sql.OpenDB(connector), tables: sqlstore.Tables(o.Namespace), reserve: reserve{database: path}, turn: newTurn()}
	p.db.SetMaxIdleConns(4)
	p.readers = newPreparedConn(p.db, p.tables)
	if err := p.makingRoom(ctx, func() error { return p.connect(ctx, o) }); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// connect sets up the writer, once it knows that the file is ours to change.
func (p *filePool) connect(ctx context.Context, o store.Options) error {
	var tables, ours int
	err := p.Read(ctx, func(ctx context.Context, conn sqlstore.Conn) error {
		return sqlstore.One(ctx, conn, sqlstore.SQL(
			`SELECT count(*), count(*) FILTER (WHERE name GLOB '*_jobs_by_lane') FROM sqlite_master`), &tables, &ours)
	})
	switch {
	case code(err) == sqlite3.SQLITE_NOTADB:
		return errForeign
	case err != nil:
		return err
	case tables > 0 && ours == 0:
		return fmt.Errorf("%w; to keep jobs in an application's own database, open it once with sqlite.Wrap", errForeign)
	case tables == 0 && o.MustExist:
		return store.ErrNoStore
	}
	if p.conn == nil {
		if p.conn, err = p.db.Conn(ctx); err != nil {
			return err
		}
		p.writer = newPreparedConn(p.conn, p.tables)
	}
	for _, setting := range writerSettings {
		err := waitWhile(ctx, isBusy, func() error {
			_, err := p.writer.plainConn.Exec(ctx, sqlstore.SQL(setting))
			return err
		})
		if err != nil {
			return err
		}
	}
	return p.inPlace()
}

func (p *filePool) Read(ctx context.Context, work sqlstore.Work) error {
	return waitWhile(ctx, isBusy, func() error { return work(ctx, p.readers) })
}

func (p *filePool) Write(ctx context.Context, pushed int, work sqlstore.Work) error {
	if err := p.turn.take(ctx); err != nil {
		return err
	}
	defer p.turn.release()
	if err := p.inPlace(); err != nil {
		return err
	}
	if pushed == 0 {
		return p.makingRoom(ctx, func() error { return transact(ctx, p.writer, work) })
	}
	if err := p.reserve.cover(pushed); err != nil {
		// A checkpoint empties the log, and a shorter log needs a smaller reserve.
		_ = p.checkpoint(ctx)
		if err := p.reserve.cover(pushed); err != nil {
			return err
		}
	}
	return transact(ctx, p.writer, work)
}

// inPlace notices that the file was deleted or replaced. Writes would still succeed, and be lost.
func (p *filePool) inPlace() error {
	if time.Since(p.seen) < 10*time.Millisecond {
		return nil
	}
	file, err := os.Stat(p.reserve.database)
	if p.file == nil {
		p.file = file
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(file, p.file) {
		return fmt.Errorf("%w: %s has been deleted or replaced since it was opened; restart this process", store.ErrUnavailable, p.reserve.database)
	}
	p.seen = time.Now()
	return nil
}

// makingRoom runs try until it fits on the disk, or the reserve has nothing more to give.
func (p *filePool) makingRoom(ctx context.Context, try func() error) error {
	err := try()
	for first := true; isFull(err) && (first || p.reserve.spend(reserveFloor)); first = false {
		for isFull(p.checkpoint(ctx)) && p.reserve.spend(0) {
		}
		p.reserve.restoreFloor()
		err = try()
	}
	return err
}

func isFull(err error) bool {
	return code(err)&0xff == sqlite3.SQLITE_FULL || code(err) == sqlite3.SQLITE_IOERR_SHMSIZE
}

// checkpoint moves the log into the database file and frees the log's space, unless a reader needs it.
func (p *filePool) checkpoint(ctx context.Context) error {
	if p.writer == nil {
		return nil
	}
	_, err := p.writer.Exec(ctx, sqlstore.SQL("PRAGMA wal_checkpoint(TRUNCATE)"))
	return err
}

func (p *filePool) Close() error {
	p.readers.forget()
	if p.conn != nil {
		p.writer.forget()
		_ = p.conn.Close() // only hands it back to the pool
	}
	return p.db.Close()
}
