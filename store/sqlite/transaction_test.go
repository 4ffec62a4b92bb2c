package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/sqlite"
)

func begin(t *testing.T, db *sql.DB) *sql.Tx {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	must(t, err)
	return tx
}

func TestPushCommitsOrRollsBackWithTheTransaction(t *testing.T) {
	path := tempFile(t)
	execute(t, path, "PRAGMA journal_mode = WAL", "CREATE TABLE orders (id)")
	db := openDB(t, path)
	wrapped, err := sqlite.Wrap(t.Context(), db)
	must(t, err)
	c, other := testenv.NewClient(t, wrapped), testenv.NewClient(t, open(t, path))
	orders := make(chan int, 2)
	other.Start(numbers.Handle(func(ctx context.Context, id int) error {
		err := db.QueryRowContext(ctx, "SELECT id FROM orders WHERE id = ?", id).Scan(&id)
		orders <- id
		return err
	}))
	for id, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		tx := begin(t, db)
		_, err := numbers.Push(t.Context(), c.Tx(tx), id)
		must(t, err)
		_, err = tx.ExecContext(t.Context(), "INSERT INTO orders VALUES (?)", id)
		must(t, err)
		testenv.Equal(t, "counts before the end", other.Counts(), testenv.Counts{})
		must(t, end(tx))
	}
	testenv.Equal(t, "the order that ran", testenv.Receive(t, "a job", orders), 1)
	other.Await(testenv.Counts{Done: 1})
}

func TestTransactionOnAnotherDatabaseIsExplained(t *testing.T) {
	tx := begin(t, openDB(t, tempFile(t)))
	_, err := numbers.Push(t.Context(), errand.New(open(t, tempFile(t))).Tx(tx), 1)
	if err == nil || !strings.Contains(err.Error(), "the store's own database") {
		t.Fatal(err)
	}
	must(t, tx.Commit())
}

func TestPushWaitsForAnotherWriterUntilItsContextEnds(t *testing.T) {
	path := tempFile(t)
	c := testenv.NewClient(t, open(t, path))
	wrapped, err := sqlite.Wrap(t.Context(), openDB(t, path+"?_pragma=busy_timeout(3600000)"))
	must(t, err)
	tx := begin(t, openDB(t, path+"?_txlock=immediate"))
	for _, to := range []errand.Pusher{c, errand.New(wrapped)} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := numbers.Push(ctx, to, 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		cancel()
	}
	time.AfterFunc(100*time.Millisecond, func() { _ = tx.Rollback() })
	c.Add(errand.Request{Task: "t"})
	testenv.Equal(t, "counts", c.Counts(), testenv.Counts{Ready: 1})
}

func TestBadPushFailsOnlyItsOwnCaller(t *testing.T) {
	path := tempFile(t)
	c := testenv.NewClient(t, open(t, path))
	execute(t, path, `CREATE TRIGGER refuse BEFORE INSERT ON errand_jobs WHEN CAST(NEW.payload AS TEXT) = '13'
		BEGIN SELECT RAISE(ABORT, 'unlucky'); END`)
	// While the lock is held, the callers pile up to share a commit.
	tx := begin(t, openDB(t, path+"?_txlock=immediate"))
	time.AfterFunc(100*time.Millisecond, func() { _ = tx.Rollback() })
	var callers sync.WaitGroup
	for n := range 64 {
		callers.Go(func() {
			if _, err := numbers.PushMany(t.Context(), c, []int{100, n}); (err != nil) != (n == 13) {
				t.Errorf("caller %d got %v", n, err)
			}
		})
	}
	callers.Wait()
	testenv.Equal(t, "counts", c.Counts(), testenv.Counts{Ready: 2 * 63})
}

func TestHandlersThatUseUpThePoolKeepTheirLeases(t *testing.T) {
	db := openDB(t, tempFile(t)+"?_pragma=journal_mode(WAL)")
	st, err := sqlite.Wrap(t.Context(), db)
	must(t, err)
	testenv.UseUpPool(t, st, db)
}
