// Hello pushes a job to a SQLite file, and runs it.
package main

import (
	"context"
	"log"

	"github.com/errand/errand"
	"github.com/errand/errand/store/sqlite"
)

func main() {
	ctx := context.Background()
	st, err := sqlite.Open(ctx, "errand.db")
	if err != nil {
		log.Fatal(err)
	}
	c, greet := errand.New(st), errand.NewTask[string]("greet")
	if _, err := greet.Push(ctx, c, "world"); err != nil {
		log.Fatal(err)
	}
	handler := greet.Handle(func(_ context.Context, name string) error {
		log.Println("hello,", name)
		return nil
	})
	if err := c.Run(ctx, handler, errand.StopWhenEmpty()); err != nil {
		log.Fatal(err)
	}
}
