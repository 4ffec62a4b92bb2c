package errand_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/memory"
)

func TestEachListenerRetriesByItselfAndMissesNothingWhileDown(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		paid := errand.NewEvent[int]("paid")
		emit := func(n int) int {
			receipts, err := paid.Emit(t.Context(), c, n, errand.Tenant("acme"))
			must(t, err)
			return len(receipts)
		}
		testenv.Equal(t, "jobs with nobody listening", emit(0), 0)
		contains(t, c.Log.String(), "nobody listens", "event=paid")

		var runs recorder[string]
		listener := func(name string, failures int) errand.RunOption {
			return paid.Listen(name, func(ctx context.Context, n int) error {
				job := errand.JobFrom(ctx)
				if _ = runs.handle(ctx, fmt.Sprint(name, n, job.Tenant)); job.Attempt <= failures {
					return errors.New("not yet")
				}
				return nil
			}, errand.Backoff(0), errand.Queue(name))
		}
		listeners := []errand.RunOption{listener("a", 0), listener("b", 2), listener("c", 0), errand.NewEvent[int]("paid.late").Listen("d", succeed)}
		c.Drain(listeners...)
		testenv.Equal(t, "jobs while the listeners are down", emit(1), 3)
		c.Drain(listeners...)
		testenv.Equal(t, "runs", slices.Sorted(slices.Values(runs.list())), []string{"a1acme", "b1acme", "b1acme", "b1acme", "c1acme"})

		for _, want := range []bool{true, false} {
			removed, err := c.Unsubscribe(t.Context(), "paid", "b")
			must(t, err)
			testenv.Equal(t, "removed", removed, want)
		}
		list, err := c.Subscriptions(t.Context())
		must(t, err)
		testenv.Equal(t, "first subscription", list[0], errand.Subscription{Event: "paid", Listener: "a", Task: "paid:a", Queue: "a"})
		testenv.Equal(t, "subscriptions and jobs", []int{len(list), emit(2)}, []int{3, 2})
	})
}

func TestBatchHandlerGetsFullBatchesAndGivesEachJobItsResult(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		task := errand.NewTask[int]("number", errand.Tries(1))
		pushRange(t, c, 0, 600)
		var batches recorder[[]int]
		// The wait is so long that only a full batch can start.
		c.Start(errand.Concurrency(1), task.HandleBatch(300, time.Minute, func(ctx context.Context, items []*errand.Item[int]) error {
			var batch []int
			for _, item := range items {
				batch = append(batch, item.Args)
				item.Err = map[int]error{7: errors.New("seven"), 8: errand.Snooze(time.Hour)}[item.Args]
			}
			return batches.handle(ctx, batch)
		}))
		c.Await(counts{Done: 598, Failed: 1, Scheduled: 1})
		testenv.Equal(t, "batches", batches.list(), [][]int{span(0, 300), span(300, 600)})
		testenv.Equal(t, "error", c.List(errand.Filter{State: errand.Failed})[0].LastError(), "seven")
	})
}

func TestPartialBatchRunsAfterItsWaitAndNeverMixesTenants(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		for n := range 6 {
			push(t, c, numbers, n, errand.Tenant([]string{"a", "b"}[n%2]), errand.Tries(1))
		}
		var batches recorder[string]
		c.Start(numbers.HandleBatch(100, 500*time.Millisecond, func(ctx context.Context, items []*errand.Item[int]) error {
			_ = batches.handle(ctx, fmt.Sprint(errand.JobFrom(ctx).Tenant, len(items)))
			if items[0].Job.Tenant == "b" {
				panic("boom")
			}
			return nil
		}))
		c.Await(counts{Done: 3, Failed: 3})
		testenv.Equal(t, "batches", batches.list(), []string{"a3", "b3"})
		contains(t, c.List(errand.Filter{})[2].LastError(), "panic: boom")
	})
}

func TestBatchIsTimedFromItsCallAndAShutdownEndsItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := testenv.NewClient(t, memory.New())
		task := errand.NewTask[int]("t", errand.Timeout(8*time.Second), errand.Tries(1))
		stop := c.Start(task.HandleBatch(10, time.Hour, func(ctx context.Context, items []*errand.Item[int]) error {
			time.Sleep(time.Duration(items[0].Args) * time.Second)
			return ctx.Err()
		}))
		id := push(t, c, task, 9)
		time.Sleep(2 * time.Hour)
		contains(t, c.Get(id).LastError(), "timed out after 8s")
		push(t, c, task, 7)
		time.Sleep(time.Minute)
		stop()
		testenv.Equal(t, "counts", c.Counts(), counts{Failed: 1, Done: 1})
	})
}
