package store_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/stores"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/internal/testserver"
	"github.com/errand/errand/store"
)

// The faults that every server can have. Those of one engine are tested in its package.

func TestMain(m *testing.M) { os.Exit(testenv.Suite{M: m}.Run()) }

var must = testenv.Must

func client(t *testing.T, url string) *testenv.Client {
	return testenv.NewClient(t, testenv.Open(t, url))
}

func proxy(t *testing.T, url string) *testserver.Proxy {
	p, err := testserver.NewProxy(url)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func succeed(context.Context, *errand.Job) error { return nil }

func TestWorkResumesAfterACrashAndNothingIsLost(t *testing.T) {
	testenv.OnEveryServer(t, func(t *testing.T, e *testenv.Engine) {
		server := testenv.Own(t)(e.Start())
		c := client(t, server.URL)
		flow := testenv.StartFlow(t, c)
		flow.Moves(100)
		server.Crash()
		if _, err := c.Push(t.Context(), errand.Request{Task: "t"}); !errors.Is(err, store.ErrUnavailable) {
			t.Errorf("a push while the server is away gave %v", err)
		}
		time.Sleep(3 * time.Second) // longer than the lease
		must(t, server.Start())
		back := time.Now()
		flow.Moves(1)
		if took := time.Since(back); took > 5*time.Second {
			t.Errorf("work resumed after %s", took)
		}
		flow.Finish()
		testenv.Equal(t, "log lines about the outage", strings.Count(c.Log.String(), "the store is failing"), 1)
	})
}

func TestDroppedIdleConnectionsReachNoCaller(t *testing.T) {
	testenv.OnEveryServer(t, func(t *testing.T, e *testenv.Engine) {
		link := proxy(t, e.Address(t))
		c := client(t, link.URL)
		c.Start(errand.HandleAny(succeed))
		for done := 1; done <= 5; done++ {
			link.Cut()
			c.Add(errand.Request{Task: "t"})
			c.Await(testenv.Counts{Done: done})
		}
		testenv.Equal(t, "log", c.Log.String(), "")
	})
}

// loseNextWrite loses the reply that ends the next request with the marker, and calls meanwhile first.
func loseNextWrite(link *testserver.Proxy, marker string, inTransaction bool, meanwhile func()) *atomic.Bool {
	var seen, lost atomic.Bool
	link.LoseReplies(func(request []byte) func() {
		if bytes.Contains(request, []byte(marker)) {
			seen.Store(true)
		}
		if seen.Load() && (!inTransaction || bytes.HasSuffix(bytes.TrimRight(request, "\x00"), []byte("COMMIT"))) && !lost.Swap(true) {
			return meanwhile
		}
		return nil
	})
	return &lost
}

func TestPushWhoseReplyIsLostMakesOneJobEvenIfThatHasFinished(t *testing.T) {
	testenv.OnEveryServer(t, func(t *testing.T, e *testenv.Engine) {
		url := e.Address(t)
		link, direct := proxy(t, url), client(t, url)
		c := client(t, link.URL)
		holder := c.Add(errand.Request{Task: "t", Key: "held", After: time.Hour})
		c.Add(errand.Request{Task: "t", After: time.Hour}) // so that Redis has both scripts
		direct.Start(errand.HandleAny(succeed))
		marked := errand.Request{Task: "t", Payload: []byte(`"the marker"`)}
		for round, requests := range [][]errand.Request{{marked}, {marked, {Task: "t", Key: "held"}}} {
			want := testenv.Counts{Scheduled: 2, Done: round + 1}
			lost := loseNextWrite(link, "the marker", round == 1 && e != testenv.Redis, func() { direct.Await(want) })
			receipts, err := c.Push(t.Context(), requests...)
			must(t, err)
			direct.Drain(errand.HandleAny(succeed))
			testenv.Equal(t, "lost a reply, and counts", []any{lost.Load(), direct.Counts()}, []any{true, want})
			if round == 1 {
				testenv.Equal(t, "receipt of the duplicate", receipts[1], errand.Receipt{ID: holder, Duplicate: true})
			}
		}
	})
}

func TestRandomlyLostRepliesLoseAndRepeatNothing(t *testing.T) {
	testenv.OnEveryServer(t, func(t *testing.T, e *testenv.Engine) {
		link := proxy(t, e.Address(t))
		c := client(t, link.URL)
		var mu sync.Mutex
		random, losses := rand.New(rand.NewPCG(3, 4)), 0
		link.LoseReplies(func([]byte) func() {
			mu.Lock()
			defer mu.Unlock()
			if random.IntN(40) > 0 {
				return nil
			}
			losses++
			return func() {}
		})
		flow := testenv.StartFlow(t, c)
		for range 150 {
			must(t, c.Cancel(t.Context(), c.Add(errand.Request{Task: "cancelled", After: time.Hour})))
		}
		flow.Moves(300)
		flow.Finish()
		mu.Lock()
		defer mu.Unlock()
		if losses < 10 {
			t.Fatalf("only %d replies were lost", losses)
		}
	})
}

// deaf is a store whose wake-ups never arrive.
type deaf struct{ store.Store }

func (deaf) Watch(ctx context.Context, _ func()) { <-ctx.Done() }

func TestJobsRunWithoutWakeUps(t *testing.T) {
	testenv.OnEveryStore(t, func(t *testing.T, st store.Store) {
		c := testenv.NewClient(t, deaf{st})
		c.Start(errand.HandleAny(succeed))
		for done := 1; done <= 2; done++ {
			c.Add(errand.Request{Task: "t"})
			c.Await(testenv.Counts{Done: done})
		}
	})
}

func TestWatcherHearsOfAnotherProcessAlsoAfterItsConnectionBroke(t *testing.T) {
	testenv.OnEveryServer(t, func(t *testing.T, e *testenv.Engine) {
		url := e.Address(t)
		link, other := proxy(t, url), client(t, url)
		watched := testenv.Open(t, link.URL)
		var wakes atomic.Int64
		var watching sync.WaitGroup
		ctx, stop := context.WithCancel(t.Context())
		watching.Go(func() { watched.Watch(ctx, func() { wakes.Add(1) }) })
		defer watching.Wait()
		defer stop()
		for _, task := range []string{"a", "b"} {
			time.Sleep(500 * time.Millisecond) // for the subscription, which wakes once by itself
			before := wakes.Load()
			other.Add(errand.Request{Task: task})
			testenv.Eventually(t, "a wake-up", func() bool { return wakes.Load() > before })
			link.Cut()
		}
	})
}

// crowd has 32 clients, each with its own connections, open a new store at once, push and work.
func crowd(t *testing.T, url string) {
	const clients, each = 32, 30
	var runs atomic.Int64
	var group sync.WaitGroup
	for range clients {
		group.Go(func() {
			st, err := stores.Open(t.Context(), url)
			if err != nil {
				t.Error(err)
				return
			}
			c := testenv.NewClient(t, st)
			ctx, stop := context.WithCancel(t.Context())
			stopped := make(chan error)
			go func() {
				stopped <- c.Run(ctx, errand.HandleAny(func(context.Context, *errand.Job) error { runs.Add(1); return nil }))
			}()
			for i := 0; i < each && err == nil; i++ {
				// Keys that cross are the surest way to a deadlock.
				keys := rand.Perm(4)
				_, err = c.Push(t.Context(), errand.Request{Task: "t"},
					errand.Request{Task: "k", Key: string('a' + rune(keys[0])), After: time.Hour},
					errand.Request{Task: "k", Key: string('a' + rune(keys[1])), After: time.Hour})
			}
			stop()
			if err := errors.Join(err, <-stopped, st.Close()); err != nil || strings.Contains(c.Log.String(), "ERROR") {
				t.Errorf("%v\n%s", err, c.Log)
			}
		})
	}
	group.Wait()
	c := client(t, url)
	c.Drain(errand.HandleAny(func(context.Context, *errand.Job) error { runs.Add(1); return nil }))
	testenv.Equal(t, "runs and counts", []any{int(runs.Load()), c.Counts()}, []any{clients * each, testenv.Counts{Scheduled: 4, Done: clients * each}})
}

// It is not parallel, since it takes both cores and many connections.
func TestCrowdOfWorkersAndProducersSeesNoDeadlock(t *testing.T) {
	for _, e := range testenv.Engines {
		t.Run(e.Name, func(t *testing.T) { crowd(t, e.Address(t)) })
	}
	t.Run("mysql without SKIP LOCKED", func(t *testing.T) { crowd(t, testenv.MySQL.Address(t)+"&skip_locked=false") })
}
