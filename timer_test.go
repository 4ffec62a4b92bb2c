package errand_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
)

var alarm = errand.NewTimer[int]("alarm", errand.Backoff(time.Hour))

func set(t *testing.T, c *testenv.Client, key string, delay time.Duration, n int) bool {
	t.Helper()
	moved, err := alarm.Set(t.Context(), c, key, delay, n)
	must(t, err)
	return moved
}

func cancel(t *testing.T, c *testenv.Client, key string) bool {
	t.Helper()
	stopped, err := alarm.Cancel(t.Context(), c, key)
	must(t, err)
	return stopped
}

func TestTimerIsSetMovedLookedUpAndCancelled(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		at := time.UnixMilli(time.Now().Add(2 * time.Hour).UnixMilli())
		first := set(t, c, "k\xff", time.Hour, 1)
		moved, err := alarm.SetAt(t.Context(), c, "k\xff", at, 2, errand.Queue("other"))
		must(t, err)
		job, err := alarm.Get(t.Context(), c.Client, "k\xff")
		must(t, err)
		testenv.Equal(t, "timer", []any{first, moved, job.Due, string(job.Payload), job.Key}, []any{false, true, at, "2", "k\xff"})
		testenv.Equal(t, "counts", c.Counts(), counts{Scheduled: 1})
		testenv.Equal(t, "cancels", []bool{cancel(t, c, "K"), cancel(t, c, "k\xff"), cancel(t, c, "k\xff")}, []bool{false, true, false})
		if _, err := alarm.Get(t.Context(), c.Client, "k\xff"); !errors.Is(err, errand.ErrNotFound) {
			t.Fatal(err)
		}
		_, err = alarm.Set(t.Context(), c, "", time.Hour, 1)
		refused(t, err, "the key is empty")
		testenv.Equal(t, "counts", c.Counts(), counts{})
	})
}

func TestTimerThatHasFiredRunsToItsEndAndCanBeSetAgain(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		started, proceed := make(chan int, 2), make(chan struct{})
		c.Start(alarm.Handle(func(ctx context.Context, n int) error {
			if started <- n; n == 1 {
				<-proceed
				return errors.Join(errors.New("again later"), ctx.Err())
			}
			return nil
		}))
		set(t, c, "k", 0, 1)
		testenv.Receive(t, "the first firing", started)
		testenv.Equal(t, "cancelled and moved while it runs", []bool{cancel(t, c, "k"), set(t, c, "k", time.Hour, 2)}, []bool{false, false})
		close(proceed)
		c.Await(counts{Scheduled: 2}) // the retry has not taken the key back
		testenv.Equal(t, "moved", set(t, c, "k", 0, 3), true)
		testenv.Equal(t, "the second firing", testenv.Receive(t, "it", started), 3)
		c.Await(counts{Scheduled: 1, Done: 1})
	})
}

func TestCancelOrMoveRacingWithTheFiringTellsWhoWon(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		var fired, lost recorder[int]
		c.Start(alarm.Handle(fired.handle))
		c.Start(alarm.Handle(fired.handle))
		var racers sync.WaitGroup
		for racer := range 8 {
			racers.Go(func() {
				for i := range 25 {
					n := racer*25 + i
					key := fmt.Sprint(n)
					set(t, c, key, 5*time.Millisecond, n)
					time.Sleep(time.Duration(i*i) * 100 * time.Microsecond)
					if n%2 == 0 && !cancel(t, c, key) || n%2 == 1 && !set(t, c, key, time.Hour, -1) {
						_ = lost.handle(t.Context(), n)
					}
				}
			})
		}
		racers.Wait()
		c.Await(counts{Scheduled: 100, Done: len(lost.list())})
		testenv.Equal(t, "timers that fired", slices.Sorted(slices.Values(fired.list())), slices.Sorted(slices.Values(lost.list())))
		t.Logf("the firing won %d of 200 races", len(lost.list()))
	})
}

func TestConcurrentSetsOfOneKeyLeaveOneTimer(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		var fresh recorder[int]
		var callers sync.WaitGroup
		for n := range 20 {
			callers.Go(func() {
				if !set(t, c, "k", time.Hour, n) {
					_ = fresh.handle(t.Context(), n)
				}
			})
		}
		callers.Wait()
		testenv.Equal(t, "first sets, and counts", []any{len(fresh.list()), c.Counts()}, []any{1, counts{Scheduled: 1}})
	})
}
