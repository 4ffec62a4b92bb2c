package sqlstore_test

import (
	"context"
	"database/sql"
	"sync"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/errand/errand/internal/sqlstore"
	"github.com/errand/errand/internal/testenv"
)

func TestSpareIsKeptAlthoughHandlersAlreadyWaitForThePool(t *testing.T) {
	db, err := sql.Open("sqlite", ":memory:")
	testenv.Must(t, err)
	defer func() { testenv.Must(t, db.Close()) }()
	db.SetMaxOpenConns(2)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	handler := func() {
		if conn, err := db.Conn(ctx); err == nil {
			<-ctx.Done()
			_ = conn.Close()
		}
	}
	lender := sqlstore.NewLender(db)
	testenv.Must(t, lender.Lend(ctx, func(*sql.Conn) error {
		for range 50 {
			running.Go(handler)
		}
		testenv.Eventually(t, "the handlers wait", func() bool { return db.Stats().WaitCount == 49 })
		running.Go(func() { lender.Keep(ctx, func() { <-ctx.Done() }) })
		testenv.Eventually(t, "the keeper waits", func() bool { return db.Stats().WaitCount == 50 })
		time.Sleep(50 * time.Millisecond)
		return nil
	}))
	testenv.Must(t, lender.Lend(ctx, func(conn *sql.Conn) error { return conn.PingContext(ctx) }))
}
