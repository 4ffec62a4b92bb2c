package errand_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/errand/errand"
	"github.com/errand/errand/errandtest"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/stores"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store"
)

func alwaysFail(ctx context.Context, _ int) error {
	return fmt.Errorf("failure %d", errand.JobFrom(ctx).Attempt)
}

// waits fails a job until it is failed for good, and returns the waits between its tries.
func waits(t *testing.T, options ...errand.TaskOption) (list []time.Duration) {
	env, task := errandtest.New(t), errand.NewTask[int]("t", options...)
	push(t, env.Client, task, 1)
	for env.RunDue(task.Handle(alwaysFail)); ; env.RunDue(task.Handle(alwaysFail)) {
		job := env.Jobs(errand.Filter{})[0]
		if job.State == errand.Failed {
			testenv.Equal(t, "last error", job.LastError(), fmt.Sprint("failure ", len(list)+1))
			testenv.Equal(t, "failures kept", len(job.Failures), min(len(list)+1, 10))
			return list
		}
		list = append(list, job.Due.Sub(env.Now()))
		env.Advance(list[len(list)-1] - time.Millisecond)
		testenv.Equal(t, "runs before the wait is over", env.RunDue(task.Handle(alwaysFail)), 0)
		env.Advance(time.Millisecond)
	}
}

func TestFailingJobGetsTenTriesWithGrowingWaits(t *testing.T) {
	got := waits(t)
	testenv.Equal(t, "waits", len(got), 9)
	for i, seconds := range []int{2, 6, 18, 54, 162, 486, 1458, 3272, 3272} {
		if least := time.Duration(seconds) * time.Second; got[i] < least || got[i] > min(least*111/100, time.Hour) {
			t.Errorf("wait %d is %s; want %s and up to a tenth more", i+1, got[i], least)
		}
	}
}

func TestNoWaitOverflows(t *testing.T) {
	for i, wait := range waits(t, errand.Tries(80))[8:] {
		if wait < 54*time.Minute || wait > time.Hour {
			t.Fatalf("wait %d is %s", i+9, wait)
		}
	}
}

func TestLastWaitOfAListRepeats(t *testing.T) {
	testenv.Equal(t, "waits", waits(t, errand.Tries(4), errand.Backoff(time.Second, time.Minute)), []time.Duration{time.Second, time.Minute, time.Minute})
}

type brokenError struct{ text *string }

func (e brokenError) Error() string { return *e.text }

func TestEveryKindOfFailureIsRecorded(t *testing.T) {
	cases := []struct {
		handle   func(context.Context) error
		attempts int
		want     []string
	}{
		{func(context.Context) error { return errors.New("plain") }, 3, []string{"plain"}},
		{func(context.Context) error { return fmt.Errorf("a: %w", errand.Permanent(errors.New("b"))) }, 1, []string{"a: b"}},
		{func(context.Context) error { return errand.Permanent(nil) }, 1, []string{"failed for good"}},
		{func(context.Context) error { return context.Canceled }, 3, []string{"context canceled"}},
		{func(context.Context) error { panic("boom") }, 3, []string{"panic: boom", "failure_test.go"}},
		{func(context.Context) error { runtime.Goexit(); return nil }, 3, []string{"Goexit"}},
		{func(context.Context) error { return brokenError{} }, 3, []string{"nil pointer"}},
		{func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, 3, []string{"timed out after 300ms"}},
		{func(context.Context) error { return errors.New("a\x00\xff\x1bb") }, 3, []string{"a\x00?\x1bb"}},
		{func(context.Context) error { return errors.New("head" + strings.Repeat("世", 7<<20) + "tail") }, 3, []string{"head", "left out", "tail"}},
	}
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		task := errand.NewTask[int]("t", errand.Tries(5), errand.Backoff(0), errand.Timeout(300*time.Millisecond))
		var ids []string
		for i := range cases {
			ids = append(ids, push(t, c, task, i, errand.Tries(3)))
		}
		c.Drain(task.Handle(func(ctx context.Context, i int) error { return cases[i].handle(ctx) }))
		for i, id := range ids {
			job := c.Get(id)
			contains(t, job.LastError(), cases[i].want...)
			if job.State != errand.Failed || job.Attempts != cases[i].attempts || len(job.LastError()) > 8<<10 || !utf8.ValidString(job.LastError()) {
				t.Errorf("case %d is %s after %d attempts, with %d bytes of error", i, job.State, job.Attempts, len(job.LastError()))
			}
		}
	})
}

func TestSnoozeCostsNoTry(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		push(t, c, numbers, 1, errand.Tries(1))
		var seen recorder[[2]int]
		c.Start(numbers.Handle(func(ctx context.Context, _ int) error {
			job := errand.JobFrom(ctx)
			if _ = seen.handle(ctx, [2]int{job.Attempt, job.Snoozes}); job.Snoozes < 2 {
				return fmt.Errorf("not yet: %w", errand.Snooze(time.Millisecond))
			}
			return nil
		}))
		c.Await(counts{Done: 1})
		testenv.Equal(t, "attempts and snoozes", seen.list(), [][2]int{{1, 0}, {1, 1}, {1, 2}})
	})
}

func TestUndecodablePayloadFailsAloneWithTheFieldNamed(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		type order struct{ Amount int }
		good := errand.Request{Task: "order", Payload: []byte(`{"Amount": 1}`)}
		c.Add(good, errand.Request{Task: "order", Payload: []byte(`{"Amount": "one"}`)}, good)
		var got recorder[order]
		c.Drain(errand.NewTask[order]("order").Handle(got.handle))
		testenv.Equal(t, "runs", got.list(), []order{{1}, {1}})
		contains(t, c.List(errand.Filter{State: errand.Failed})[0].LastError(), "Amount")
	})
}

func TestCorruptJobsAreSetAside(t *testing.T) {
	testenv.OnEveryStore(t, func(t *testing.T, st store.Store) {
		lane := job.Lane{Queue: "default", Task: "number"}.Name()
		_, err := st.Apply(t.Context(), []store.Change{{Inserts: []store.Insert{
			{ID: "META", Lane: lane, Meta: []byte("{\xfftorn"), Payload: []byte("1")},
			{ID: "LANE", Lane: "no such form", Payload: []byte("1")},
			{ID: "PAYLOAD", Lane: lane, Payload: []byte("\xff")},
		}}})
		must(t, err)
		c := testenv.NewClient(t, st)
		contains(t, c.Get("META").LastError(), "corrupt")
		push(t, c, numbers, 2)
		var got recorder[int]
		c.Drain(numbers.Handle(got.handle), errand.Queues("default"))
		testenv.Equal(t, "runs", got.list(), []int{2})
		testenv.Equal(t, "counts", c.Counts(), counts{Failed: 3, Done: 1})
		contains(t, c.Get("META").LastError(), "corrupt", `\xfftorn`)
		contains(t, c.Get("LANE").LastError(), "corrupt", "no such form")
		listed, err := c.Get("PAYLOAD").MarshalJSON()
		must(t, err)
		contains(t, string(listed), "does not fit int")
	})
}

func TestStuckHandlerIsTimedOutAndShownAndNeverRunsBesideItself(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		task := errand.NewTask[int]("t", errand.Timeout(50*time.Millisecond), errand.Backoff(0))
		id := push(t, c, task, 0)
		var runs atomic.Int64
		release := make(chan struct{})
		c.Start(errand.Concurrency(1), errand.Lease(shortLease), task.Handle(func(_ context.Context, n int) error {
			if n == 0 && runs.Add(1) == 1 {
				<-release
			}
			return nil
		}))
		testenv.Eventually(t, "the handler is shown as stuck", func() bool {
			workers, err := c.Workers(t.Context())
			must(t, err)
			return len(workers) == 1 && fmt.Sprint(workers[0].Stuck) == "["+id+"]"
		})
		push(t, c, task, 1)
		c.Await(counts{Scheduled: 1, Done: 1}) // it has been claimed again, and put off
		job := c.Get(id)
		contains(t, job.LastError(), "timed out after 50ms", "stuck")
		contains(t, c.Log.String(), "handler is stuck")
		testenv.Equal(t, "attempts and runs", []int{job.Attempts, int(runs.Load())}, []int{1, 1})
		close(release)
		c.Await(counts{Done: 2})
		testenv.Equal(t, "runs", runs.Load(), 2)
	})
}

func TestFailureCallbackGetsTheFailedJobOnce(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		task := errand.NewTask[int]("t", errand.Tries(2), errand.Backoff(0))
		id := push(t, c, task, 7, errand.Tenant("acme"), errand.Key("k"))
		var calls recorder[string]
		c.Drain(task.Handle(alwaysFail).OnFailure(func(ctx context.Context, n int, cause error) error {
			job := errand.JobFrom(ctx)
			return calls.handle(ctx, fmt.Sprintln(n, cause, job.ID, job.Task, job.Tenant, job.Key, job.Attempts))
		}))
		testenv.Equal(t, "calls", calls.list(), []string{"7 failure 2 " + id + " t acme k 2\n"})
		testenv.Equal(t, "the job", c.Get(id).State, errand.Failed)
	})
}

func dyingCallback(args []string) int {
	ctx := context.Background()
	st, err := stores.Open(ctx, args[0])
	if err != nil {
		return testenv.Status(err)
	}
	return testenv.Status(errand.New(st).Run(ctx, errand.Lease(shortLease), numbers.Handle(alwaysFail).OnFailure(func(context.Context, int, error) error {
		os.Exit(42)
		return nil
	})))
}

func TestFailureCallbackSurvivesItsProcess(t *testing.T) {
	testenv.OnEveryAddress(t, func(t *testing.T, address string) {
		c := testenv.NewClient(t, testenv.Open(t, address))
		push(t, c, numbers, 7, errand.Tries(1))
		testenv.Equal(t, "exit status", testenv.Spawn(t, "", "dying-callback", address).Wait(), 42)
		var calls recorder[int]
		c.Drain(numbers.Handle(alwaysFail).OnFailure(func(ctx context.Context, n int, _ error) error { return calls.handle(ctx, n) }))
		testenv.Equal(t, "calls", calls.list(), []int{7})
	})
}

func TestHandlerOfAnyTaskLeavesFailureCallbacksAlone(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		push(t, c, numbers, 7, errand.Tries(1))
		var calls recorder[int]
		handler := numbers.Handle(alwaysFail).OnFailure(func(ctx context.Context, n int, _ error) error { return calls.handle(ctx, n) })
		ctx, stop := context.WithCancel(t.Context())
		must(t, c.Run(ctx, handler, errand.Use(func(ctx context.Context, _ *errand.Job, next func(context.Context) error) error {
			stop()
			return next(ctx)
		}), errand.Concurrency(1)))
		before := c.Counts()
		c.Drain(errand.HandleAny(func(context.Context, *errand.Job) error { return nil }))
		testenv.Equal(t, "counts", c.Counts(), before)
		c.Drain(handler)
		testenv.Equal(t, "calls", calls.list(), []int{7})
	})
}
