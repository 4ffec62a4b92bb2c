package main

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"

	"github.com/riverqueue/river/riverdriver/riversqlite"

	"github.com/errand/errand/store/sqlite"
)

var sqliteEngine = engine{
	name: "sqlite",
	contenders: []contender{
		{name: errandName, open: errandOn(sqlite.Open)},
		{name: "River", open: riverOnSQLite(false), samePush: true},
		{name: "River, tuned", open: riverOnSQLite(true)},
		{name: "goqite", open: goqiteWith(false), samePush: true},
		{name: "goqite, tuned", open: goqiteWith(true)},
	},
	start: func() (site, error) {
		dir, err := os.MkdirTemp("", "errand-bench")
		empty := func(context.Context) (string, error) {
			return filepath.Join(dir, "jobs.db"), errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))
		}
		return site{empty, func() { _ = os.RemoveAll(dir) }}, err
	},
}

// openSQLite gives a peer Errand's driver and durability, and the one connection that both advise.
func openSQLite(path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate")
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

func riverOnSQLite(tuned bool) func(context.Context, string) (queue, error) {
	return func(ctx context.Context, path string) (queue, error) {
		db, err := openSQLite(path)
		if err != nil {
			return nil, err
		}
		return openRiver(ctx, riversqlite.New(db), db, tuned)
	}
}
