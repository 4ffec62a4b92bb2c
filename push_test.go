package errand_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/memory"
)

func TestPayloadArrivesByteForByte(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		raw := errand.NewTask[json.RawMessage]("raw")
		payloads := []json.RawMessage{
			[]byte(" {\"z\": 9007199254740993,\t\"a\": [], \"<\": 1.0, \"世\": \"\\u0000\\/\"}\r\n"),
			[]byte(`"` + strings.Repeat("x", errand.MaxPayload-2) + `"`),
		}
		_, err := raw.PushMany(t.Context(), c, payloads)
		must(t, err)
		var got recorder[json.RawMessage]
		c.Drain(raw.Handle(got.handle), errand.Concurrency(1))
		if !slices.EqualFunc(got.list(), payloads, func(a, b json.RawMessage) bool { return string(a) == string(b) }) {
			t.Fatalf("got %.200q", got.list())
		}
	})
}

func TestHandlerSeesItsJobAndChildrenInheritTheTenant(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		id := push(t, c, numbers, 1, errand.Key("k\xff"), errand.Tenant("acme"), errand.Group("g"), errand.Queue("q"), errand.Priority(-3))
		var seen recorder[errand.Job]
		c.Drain(numbers.Handle(func(ctx context.Context, n int) (err error) {
			_ = seen.handle(ctx, *errand.JobFrom(ctx))
			if n == 1 {
				_, err = numbers.Push(ctx, c, 2)
			}
			return err
		}))
		first, child := seen.list()[0], seen.list()[1]
		testenv.Equal(t, "job", first, errand.Job{
			ID: id, Task: "number", Queue: "q", State: errand.Running, Priority: -3, Key: "k\xff", Tenant: "acme", Group: "g",
			Payload: []byte("1"), Attempt: 1, Tries: 10, Due: first.Due,
		})
		testenv.Equal(t, "the child's tenant and key", []string{child.Tenant, child.Key}, []string{"acme", ""})
		testenv.Equal(t, "the job outside a handler", errand.JobFrom(t.Context()), nil)
	})
}

func TestDelayedJobsNeverRunEarly(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		timed := errand.NewTask[time.Time]("timed")
		c.Start(timed.Handle(func(_ context.Context, due time.Time) error {
			if early := time.Until(due); early > 0 {
				t.Errorf("a job ran %s early", early)
			}
			return nil
		}))
		for i := range 20 {
			delay := time.Duration(i*3_333+1) * time.Microsecond
			push(t, c, timed, time.Now().Add(delay), errand.After(delay))
			at := time.Now().Add(delay)
			push(t, c, timed, at, errand.At(at))
		}
		push(t, c, timed, time.Now().Add(time.Hour), errand.After(time.Hour))
		c.Await(counts{Done: 40, Scheduled: 1})
	})
}

func TestKeyDeduplicatesWithinItsTask(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		receipts, err := c.Push(t.Context(),
			errand.Request{Task: "a", Key: "k"}, errand.Request{Task: "a", Key: "k", Queue: "other"},
			errand.Request{Task: "a", Key: "K"}, errand.Request{Task: "b", Key: "k"})
		must(t, err)
		testenv.Equal(t, "second receipt", receipts[1], errand.Receipt{ID: receipts[0].ID, Duplicate: true})
		testenv.Equal(t, "counts", c.Counts(), counts{Ready: 3})
	})
}

func TestKeyIsFreeOnceItsJobHasEnded(t *testing.T) {
	fail := func(context.Context, int) error { return errand.Permanent(errors.New("no")) }
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		kept := errand.NewTask[int]("number", errand.Keep(time.Hour))
		for how, end := range map[string]func(id string){
			"finished":  func(string) { c.Drain(numbers.Handle(succeed)) },
			"kept":      func(string) { c.Drain(kept.Handle(succeed)) },
			"failed":    func(string) { c.Drain(numbers.Handle(fail)) },
			"deleted":   func(id string) { must(t, c.Delete(t.Context(), id)) },
			"cancelled": func(id string) { must(t, c.Cancel(t.Context(), id)) },
		} {
			first := push(t, c, numbers, 1, errand.Key(how))
			testenv.Equal(t, "ID while the key is held", push(t, c, numbers, 2, errand.Key(how)), first)
			end(first)
			if push(t, c, numbers, 3, errand.Key(how)) == first {
				t.Errorf("the key of a job that was %s is still held", how)
			}
		}
	})
}

func TestBadRequestIsRefusedAndNothingIsStored(t *testing.T) {
	c := testenv.NewClient(t, memory.New())
	long := strings.Repeat("n", errand.MaxName+1)
	for want, bad := range map[string]errand.Request{
		"the task name is empty":                {Task: " "},
		"is 256 bytes, the limit is 255":        {Task: long},
		`queue name "a\x00b" holds a NUL`:       {Task: "t", Queue: "a\x00b"},
		`key "nnn`:                              {Task: "t", Key: long},
		`tenant "\xff" is not UTF-8`:            {Task: "t", Tenant: "\xff"},
		`group "nnn`:                            {Task: "t", Group: long},
		`payload "{a}" is not valid JSON`:       {Task: "t", Payload: []byte("{a}")},
		`payload "" is not valid JSON`:          {Task: "t", Payload: []byte{}},
		`payload "\"\xd6\xd0\"" is not UTF-8`:   {Task: "t", Payload: []byte("\"\xd6\xd0\"")},
		"16777217 bytes, the limit is 16 MiB":   {Task: "t", Payload: make([]byte, errand.MaxPayload+1)},
		"delay -1s is negative":                 {Task: "t", After: -time.Second},
		"past the limit of 100 years":           {Task: "t", After: errand.MaxDelay + 1},
		"both a delay and a time":               {Task: "t", After: 1, At: time.Now()},
		"outside the years":                     {Task: "t", At: time.Unix(1<<40, 0)},
		"priority is 1001; it must be from -10": {Task: "t", Priority: 1001},
		"tries is -1":                           {Task: "t", Tries: -1},
	} {
		_, err := c.Push(t.Context(), errand.Request{Task: "good"}, bad)
		refused(t, err, "job 2 of 2", want)
	}
	_, err := errand.NewTask[int]("t", errand.Backoff(-1)).Push(t.Context(), c, 1)
	refused(t, err, `push "t"`, "backoff -1ns is negative")
	_, err = errand.NewTask[func()]("t").Push(t.Context(), c, func() {})
	refused(t, err, "encode the payload")
	type private struct{ id int }
	_, err = errand.NewTask[*private]("t").Push(t.Context(), c, &private{1})
	refused(t, err, "no exported field")
	_, err = numbers.Push(t.Context(), c, 1, errand.Queue("a,b"))
	refused(t, err, "holds a comma")
	_, err = numbers.PushMany(t.Context(), c, []int{1, 2}, errand.Key("k"))
	refused(t, err, "one key")
	_, err = numbers.Push(t.Context(), c.Tx(nil), 1)
	refused(t, err, "cannot take part in a SQL transaction")
	testenv.Equal(t, "counts", c.Counts(), counts{})
}

func TestValuesAtTheLimitsAreAccepted(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		name := strings.Repeat("n", errand.MaxName)
		id := c.Add(errand.Request{
			Task: name, Queue: name, Key: name, Tenant: name, Group: name,
			Priority: -errand.MaxPriority, Tries: errand.MaxTries, After: errand.MaxDelay,
		})
		c.Drain(errand.HandleAny(func(context.Context, *errand.Job) error { return nil })) // which gives it its turn in its group
		got := c.Get(id)
		testenv.Equal(t, "names", got.Task+got.Queue+got.Key+got.Tenant+got.Group, strings.Repeat(name, 5))
		testenv.Equal(t, "state", got.State, errand.Scheduled)
	})
}

func TestConcurrentPushesAllRunOnce(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		const callers, each = 32, 50
		var got recorder[int]
		c.Start(numbers.Handle(got.handle))
		c.Start(numbers.Handle(got.handle), errand.Concurrency(3))
		var group sync.WaitGroup
		for caller := range callers {
			group.Go(func() {
				for i := range each {
					if _, err := numbers.Push(t.Context(), c, caller*each+i); err != nil {
						t.Error(err)
					}
				}
			})
		}
		group.Wait()
		c.Await(counts{Done: callers * each})
		testenv.Equal(t, "runs", slices.Sorted(slices.Values(got.list())), span(0, callers*each))
	})
}
