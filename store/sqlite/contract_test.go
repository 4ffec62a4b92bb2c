package sqlite_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store"
	"github.com/errand/errand/store/sqlite"
	"github.com/errand/errand/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, tempFile(t)) })
}

func TestContractOnAnApplicationsPoolOfOne(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		db := openDB(t, tempFile(t)+"?_pragma=journal_mode(WAL)")
		db.SetMaxOpenConns(1)
		st, err := sqlite.Wrap(t.Context(), db)
		must(t, err)
		return st
	})
}

func tempFile(t *testing.T) string { return filepath.Join(t.TempDir(), "errand.db") }

func open(t *testing.T, path string, options ...store.Option) *sqlite.Store {
	t.Helper()
	st, err := sqlite.Open(t.Context(), path, options...)
	must(t, err)
	t.Cleanup(func() { must(t, st.Close()) })
	return st
}

func openDB(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", dsn)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

var must = testenv.Must
