package errandtest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/errandtest"
	"github.com/errand/errand/internal/testenv"
)

type Order struct{ ID int }

var CancelOrder = errand.NewTask[Order]("cancel-order")

func placeOrder(ctx context.Context, c *errand.Client, order Order) error {
	_, err := CancelOrder.Push(ctx, c, order, errand.After(30*time.Minute))
	return err
}

func cancelOrder(context.Context, Order) error { return nil }

func TestUnpaidOrderIsCancelled(t *testing.T) {
	env := errandtest.New(t)
	if err := placeOrder(t.Context(), env.Client, Order{ID: 42}); err != nil {
		t.Fatal(err)
	}
	errandtest.AssertPushed(env, CancelOrder, Order{ID: 42})

	env.Advance(29 * time.Minute)
	if runs := env.RunDue(CancelOrder.Handle(cancelOrder)); runs != 0 {
		t.Fatal("the order was cancelled early")
	}
	env.Advance(time.Minute)
	env.RunDue(CancelOrder.Handle(cancelOrder))
	errandtest.AssertPushed(env, CancelOrder) // none is left
}

type spy struct {
	testing.TB
	errors []string
}

func (s *spy) Errorf(format string, args ...any) {
	s.errors = append(s.errors, fmt.Sprintf(format, args...))
}

func TestAssertPushedReportsADifference(t *testing.T) {
	s := &spy{TB: t}
	env := errandtest.New(s)
	testenv.Must(t, placeOrder(t.Context(), env.Client, Order{1}))
	errandtest.AssertPushed(env, CancelOrder, Order{2})
	testenv.Equal(t, "errors", s.errors, []string{"errandtest: waiting jobs of task \"cancel-order\":\n got [{\"ID\":1}]\nwant [{\"ID\":2}]"})
}

func TestRunDueRunsWhatHandlersPush(t *testing.T) {
	env, countdown := errandtest.New(t), errand.NewTask[int]("countdown")
	next := func(ctx context.Context, n int) (err error) {
		if n > 0 {
			_, err = countdown.Push(ctx, env.Client, n-1)
		}
		return err
	}
	testenv.Must(t, next(t.Context(), 5))
	testenv.Equal(t, "runs", env.RunDue(countdown.Handle(next)), 5)
}
