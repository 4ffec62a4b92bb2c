// Shop runs four kinds of background work on SQLite for a few seconds, and tells what happens.
// Each has a file of its own, and a guide in docs/guides.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/store/sqlite"
)

func main() {
	dir, err := os.MkdirTemp("", "shop")
	if err == nil {
		err = errors.Join(run(context.Background(), filepath.Join(dir, "shop.db")), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// shop is the application. Errand's tables stand beside its own, so jobs can join its transactions.
type shop struct {
	db     *sql.DB
	client *errand.Client
	views  counter
	// ended is sent by each story's last handler, so that the demonstration knows when to go on.
	ended chan struct{}
}

func run(ctx context.Context, path string) (err error) {
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=busy_timeout(10000)&_txlock=immediate")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.ExecContext(ctx, `CREATE TABLE orders (id INTEGER PRIMARY KEY, state TEXT); CREATE TABLE totals (views INTEGER); INSERT INTO totals VALUES (0)`); err != nil {
		return err
	}
	st, err := sqlite.Wrap(ctx, db)
	if err != nil {
		return err
	}
	s := &shop{db: db, client: errand.New(st, errand.Logger(slog.New(slog.DiscardHandler))), ended: make(chan struct{}, 10)}
	parts := slices.Concat(s.articles(), s.memberships(), s.writeBack(), s.orders())

	// A real application runs its worker from the start. This first run only subscribes the listeners.
	if err := s.client.Run(ctx, append(parts, errand.StopWhenEmpty())...); err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	var worker sync.WaitGroup
	var workErr error
	worker.Go(func() { workErr = s.client.Run(working, parts...) })
	err = s.tell(ctx)
	stop()
	worker.Wait()
	return errors.Join(err, workErr)
}

func (s *shop) tell(ctx context.Context) error {
	for i, story := range []struct {
		title string
		begin func(context.Context) error
	}{
		{"Slow work behind a button", s.saveArticle},
		{"Check again later", s.joinAsMember},
		{"Write-back loop", s.browse},
		{"Order timeout", s.buy},
	} {
		fmt.Printf("%d. %s\n", i+1, story.title)
		if err := story.begin(ctx); err != nil {
			return err
		}
		select {
		case <-s.ended:
		case <-time.After(time.Minute):
			return fmt.Errorf("%q did not end", story.title)
		}
	}
	return nil
}

func say(format string, args ...any) { fmt.Printf("   "+format+"\n", args...) }

func (s *shop) end() { s.ended <- struct{}{} }
