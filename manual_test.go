package errand_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/store/sqlite"
)

// The code of docs/library.md, as one program.

type Order struct{ ID int64 }

var SendSMS = errand.NewTask[Order]("send-sms", errand.Tries(2), errand.Backoff(10*time.Second))

func Example() {
	dir, err := os.MkdirTemp("", "shop")
	if err == nil {
		err = errors.Join(shop(context.Background(), filepath.Join(dir, "shop.db")), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// duplicate: false
	// send-sms 1 no phone number
	// retried: 1
}

func shop(ctx context.Context, path string) (err error) {
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=busy_timeout(10000)&_txlock=immediate")
	if err != nil {
		return err
	}
	st, err := sqlite.Wrap(ctx, db)
	defer func() { err = errors.Join(err, db.Close()) }()
	if err != nil {
		return err
	}
	c := errand.New(st, errand.Logger(slog.New(slog.DiscardHandler)))

	receipt, err := SendSMS.Push(ctx, c, Order{ID: 42},
		errand.After(10*time.Second), errand.Key("order:42"), errand.Tenant("acme"))
	if err != nil {
		return err
	}
	fmt.Println("duplicate:", receipt.Duplicate)
	if err := placeOrder(ctx, c, db); err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	if err := work(working, c, func(context.Context, Order) error {
		stop()
		return errand.Permanent(errors.New("no phone number"))
	}); err != nil {
		return err
	}

	for job, err := range c.Jobs(ctx, errand.Filter{State: errand.Failed}) {
		if err != nil {
			return err
		}
		fmt.Println(job.Task, job.Attempts, job.LastError())
	}
	retried, err := c.RetryAll(ctx, errand.Filter{Task: "send-sms"}, nil)
	fmt.Println("retried:", retried)
	return err
}

func placeOrder(ctx context.Context, c *errand.Client, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := SendSMS.Push(ctx, c.Tx(tx), Order{ID: 43}); err != nil {
		return err
	}
	return tx.Commit()
}

func work(ctx context.Context, c *errand.Client, sendSMS func(context.Context, Order) error) error {
	handler := SendSMS.Handle(sendSMS).OnFailure(func(_ context.Context, order Order, cause error) error {
		fmt.Println("no text message for order", order.ID, "because", cause)
		return nil
	})
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	return c.Run(ctx, handler, errand.Concurrency(20), errand.Queues("urgent", "default"))
}
