// Hello pushes a job to a SQLite file, and runs it.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/errand/errand"
	"github.com/errand/errand/store/sqlite"
)

var Greet = errand.NewTask[string]("greet")

func greet(_ context.Context, name string) error {
	_, err := fmt.Println("hello,", name)
	return err
}

func main() {
	ctx := context.Background()
	st, err := sqlite.Open(ctx, "errand.db")
	if err != nil {
		log.Fatal(err)
	}
	c := errand.New(st)
	if _, err := Greet.Push(ctx, c, "world"); err != nil {
		log.Fatal(err)
	}
	if err := c.Run(ctx, Greet.Handle(greet), errand.StopWhenEmpty()); err != nil {
		log.Fatal(err)
	}
}
