package errand_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/store/memory"
)

// Saving an article starts an upload of unknown length. The job belongs to one company, whose
// database the handler must use. It gets two tries, and a callback when it has failed for good.
func Example_slowWork() {
	type Article struct{ ID int }
	type database struct{}
	databases := map[string]string{"acme": "acme's database"}

	upload := errand.NewTask[Article]("upload-pictures", errand.Tries(2), errand.Backoff(10*time.Millisecond), errand.Timeout(0))

	ctx, stop := context.WithCancel(context.Background())
	c := errand.New(memory.New(), errand.Logger(slog.New(slog.DiscardHandler)))
	if _, err := upload.Push(ctx, c, Article{ID: 7}, errand.Tenant("acme")); err != nil {
		log.Fatal(err)
	}

	pickDatabase := errand.Use(func(ctx context.Context, job *errand.Job, next func(context.Context) error) error {
		return next(context.WithValue(ctx, database{}, databases[job.Tenant]))
	})
	handler := upload.Handle(func(ctx context.Context, a Article) error {
		fmt.Printf("try %d: article %d from %s\n", errand.JobFrom(ctx).Attempt, a.ID, ctx.Value(database{}))
		return errors.New("the AI service is down")
	}).OnFailure(func(ctx context.Context, a Article, cause error) error {
		fmt.Printf("marked article %d in %s: %v\n", a.ID, ctx.Value(database{}), cause)
		stop()
		return nil
	})
	if err := c.Run(ctx, pickDatabase, handler); err != nil {
		log.Fatal(err)
	}
	// Output:
	// try 1: article 7 from acme's database
	// try 2: article 7 from acme's database
	// marked article 7 in acme's database: the AI service is down
}

// A job looks whether a membership has run out. If not, it asks to run again later, and gives up
// after the third look.
func Example_checkAgainLater() {
	check := errand.NewTask[int]("check-membership")
	expired := func(int) bool { return false }

	ctx, stop := context.WithCancel(context.Background())
	c := errand.New(memory.New(), errand.Logger(slog.New(slog.DiscardHandler)))
	if _, err := check.Push(ctx, c, 86); err != nil {
		log.Fatal(err)
	}

	err := c.Run(ctx, check.Handle(func(ctx context.Context, member int) error {
		look := errand.JobFrom(ctx).Snoozes + 1
		switch {
		case expired(member):
			fmt.Println("membership ended")
		case look < 3:
			fmt.Printf("look %d: member %d is still active\n", look, member)
			return errand.Snooze(10 * time.Millisecond) // 10 s in a real application
		default:
			fmt.Printf("look %d: giving up\n", look)
		}
		stop()
		return nil
	}))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// look 1: member 86 is still active
	// look 2: member 86 is still active
	// look 3: giving up
}
