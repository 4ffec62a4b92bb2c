package errand_test

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store"
)

func TestJobsStartByPriorityAndThenInDueOrderAcrossTasks(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		other := errand.NewTask[int]("other")
		var requests []errand.Request
		for i := range 300 {
			n := i * 7 % 300
			r, err := []*errand.Task[int]{numbers, other}[i%2].Request(n, errand.Priority(1-n/100), errand.At(time.Unix(int64(1000+n%100), 0)))
			must(t, err)
			requests = append(requests, r)
		}
		c.Add(requests...)
		var got recorder[int]
		c.Drain(numbers.Handle(got.handle), other.Handle(got.handle), errand.Concurrency(1))
		testenv.Equal(t, "order", got.list(), span(0, 300))
	})
}

func TestQueuesAreServedInStrictOrder(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		pushRange(t, c, 50, 100, errand.Queue("a"), errand.Priority(9))
		pushRange(t, c, 0, 50, errand.Queue("z"))
		push(t, c, numbers, -1, errand.Queue("unserved"))
		var got recorder[int]
		c.Drain(numbers.Handle(got.handle), errand.Queues("z", "a"), errand.Concurrency(1))
		testenv.Equal(t, "order", got.list(), span(0, 100))
	})
}

func TestQueuesShareStartsByWeight(t *testing.T) {
	testenv.OnEveryStore(t, func(t *testing.T, st store.Store) {
		var heavy, light, uneven atomic.Int64
		c := testenv.NewClient(t, tapped{Store: st, claim: func(jobs []store.Job) error {
			for _, job := range jobs {
				if n, _ := strconv.Atoi(string(job.Payload)); n < 3000 {
					heavy.Add(1)
				} else {
					light.Add(1)
				}
			}
			if off := heavy.Load() - 3*light.Load(); heavy.Load() < 3000 && (off < -4 || off > 4) {
				uneven.Store(off)
			}
			return nil
		}})
		pushRange(t, c, 0, 3000, errand.Queue("heavy"))
		pushRange(t, c, 3000, 6000, errand.Queue("light"))
		c.Drain(numbers.Handle(succeed), errand.Weights(map[string]int{"heavy": 3, "light": 1}), errand.Concurrency(1))
		testenv.Equal(t, "jobs off 3:1 after some claim", uneven.Load(), 0)
		testenv.Equal(t, "counts", c.Counts(), counts{Done: 6000})
	})
}

func TestConcurrencyIsReachedAndNeverExceeded(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		pushRange(t, c, 0, 500)
		var now atomic.Int64
		full := make(chan struct{})
		var levels recorder[int64]
		c.Drain(errand.Concurrency(7), numbers.Handle(func(ctx context.Context, n int) error {
			defer now.Add(-1)
			level := now.Add(1)
			if n < 7 && level == 7 {
				close(full)
			}
			<-full
			return levels.handle(ctx, level)
		}))
		testenv.Equal(t, "most at once", slices.Max(levels.list()), 7)
	})
}

func TestTwoSlowJobsAfterABurstGoToTwoWorkers(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		started, release := make(chan int, 2), make(chan struct{})
		defer close(release)
		worker := func(name int) {
			c.Start(errand.Concurrency(1), numbers.Handle(func(_ context.Context, n int) error {
				if n >= 2000 {
					started <- name
					<-release
				}
				return nil
			}))
		}
		// The first worker is alone at first, so that it claims both slow jobs along with fast ones.
		pushRange(t, c, 0, 2002)
		worker(1)
		first := testenv.Receive(t, "the first slow job", started)
		worker(2)
		testenv.Equal(t, "workers", []int{first, testenv.Receive(t, "the second slow job", started)}, []int{1, 2})
	})
}

func TestUnknownTaskWaitsUntouchedForAWorkerThatKnowsIt(t *testing.T) {
	testenv.OnEveryStore(t, func(t *testing.T, st store.Store) {
		var claims atomic.Int64
		old := testenv.NewClient(t, tapped{Store: st, claim: func([]store.Job) error { claims.Add(1); return nil }})
		novel := errand.NewTask[int]("novel", errand.Tries(1))
		id := push(t, old, novel, 1)
		push(t, old, numbers, 2)
		old.Start(numbers.Handle(succeed))
		old.Await(counts{Ready: 1, Done: 1})
		time.Sleep(200 * time.Millisecond) // time to spin
		testenv.Equal(t, "the old worker's claims", claims.Load(), 1)
		testenv.Equal(t, "attempts", old.Get(id).Attempts, 0)
		testenv.NewClient(t, st).Drain(novel.Handle(succeed))
		testenv.Equal(t, "counts", old.Counts(), counts{Done: 2})
	})
}

func TestMiddlewareWrapsHandlersInOrder(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		type path struct{}
		step := func(name string) errand.Middleware {
			return func(ctx context.Context, job *errand.Job, next func(context.Context) error) error {
				before, _ := ctx.Value(path{}).(string)
				return next(context.WithValue(ctx, path{}, before+name+":"+job.Tenant+" "))
			}
		}
		push(t, c, numbers, 1, errand.Tenant("acme"))
		var got any
		c.Drain(errand.Use(step("outer")), numbers.Handle(func(ctx context.Context, _ int) error {
			got = ctx.Value(path{})
			return nil
		}), errand.Use(step("inner")))
		testenv.Equal(t, "path", got, "outer:acme inner:acme ")
	})
}

func TestBadRunOptionsAreRefused(t *testing.T) {
	handler := numbers.Handle(succeed)
	for want, options := range map[string][]errand.RunOption{
		"no handlers":                     {errand.Concurrency(1)},
		`task "number" has two handlers`:  {handler, handler},
		"the handler is nil":              {numbers.Handle(nil)},
		"concurrency is 0":                {handler, errand.Concurrency(0)},
		"the queue name is empty":         {handler, errand.Queues("a", "")},
		`the weight of queue "a" is 0`:    {handler, errand.Weights(map[string]int{"a": 0})},
		"queues are given twice":          {handler, errand.Queues("a"), errand.Queues("b")},
		"lease 1ms is too short":          {handler, errand.Lease(time.Millisecond)},
		`task "t": timeout -1s is negati`: {errand.NewTask[int]("t", errand.Timeout(-time.Second)).Handle(succeed)},
	} {
		refused(t, errand.New(nil).Run(t.Context(), options...), want)
	}
}
