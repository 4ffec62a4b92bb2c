package errand_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store"
	"github.com/errand/errand/store/memory"
)

// done waits until a command has been carried out.
func done(t *testing.T) func(*errand.Command, error) {
	return func(command *errand.Command, err error) {
		t.Helper()
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		must(t, command.Wait(ctx))
	}
}

func status(t *testing.T, c *testenv.Client) errand.Status {
	t.Helper()
	s, err := c.Status(t.Context())
	must(t, err)
	return s
}

func TestLoopRunsInOnePlaceSurvivesFailuresAndObeysStopAndStart(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		var inRound, rounds atomic.Int64
		flush := errand.Loop("flush", 10*time.Millisecond, func(ctx context.Context) error {
			defer inRound.Add(-1)
			if inRound.Add(1) > 1 {
				t.Error("two rounds overlap")
			}
			time.Sleep(20 * time.Millisecond)
			if rounds.Add(1); ctx.Err() != nil {
				t.Error("a round was interrupted")
			}
			panic("always")
		})
		moreRounds := func() {
			before := rounds.Load()
			testenv.Eventually(t, "rounds run", func() bool { return rounds.Load() >= before+3 })
		}
		stops := []func(){c.Start(flush), c.Start(flush), c.Start(flush)}
		moreRounds()
		testenv.Eventually(t, "the error is shown", func() bool { return status(t, c).Loops[0].Failures > 0 })
		contains(t, status(t, c).Loops[0].Error+c.Log.String(), "panic: always", "a round of the loop failed")
		stops[0]()
		stops[1]()
		moreRounds()

		done(t)(c.Stop(t.Context(), "flush"))
		atStop := rounds.Load()
		stops[2]()
		c.Start(flush)
		time.Sleep(300 * time.Millisecond)
		testenv.Equal(t, "rounds and state while stopped", []any{rounds.Load(), status(t, c).Loops[0].State}, []any{atStop, "stopped"})
		done(t)(c.Client.Start(t.Context(), "flush"))
		moreRounds()

		_, err := c.Stop(t.Context(), "flsh")
		refused(t, err, `"flsh"`, "the known ones are:", "flush")
	})
}

func TestLoopKeepsItsIntervalAndIsTakenOverOnlyAfterItsRoundWasInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st, began := memory.New(), time.Now()
		var away atomic.Bool
		var events recorder[string]
		note := func(what string) {
			_ = events.handle(t.Context(), what+" "+time.Since(began).Round(time.Second).String())
		}
		testenv.NewClient(t, cutOff(st, &away)).Start(errand.Loop("l", time.Minute, func(ctx context.Context) error {
			if note("first"); time.Since(began) < time.Minute {
				time.Sleep(50 * time.Second) // more than three leases
				return ctx.Err()
			}
			away.Store(true)
			<-ctx.Done()
			note("interrupted")
			return ctx.Err()
		}))
		time.Sleep(time.Second)
		testenv.NewClient(t, st).Start(errand.Loop("l", time.Minute, func(context.Context) error { note("second"); return nil }))
		time.Sleep(150 * time.Second)
		testenv.Equal(t, "events", events.list(), []string{"first 0s", "first 1m0s", "interrupted 1m14s", "second 1m16s", "second 2m16s"})
	})
}

func TestLoopForEverywhereRunsInEachWorkerAndARestartBeginsARound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := testenv.NewClient(t, memory.New())
		var rounds, others atomic.Int64
		for range 3 {
			c.Start(errand.Loop("l", time.Hour, func(context.Context) error { rounds.Add(1); return nil }, errand.Everywhere()),
				errand.Loop("other", time.Hour, func(context.Context) error { others.Add(1); return nil }))
		}
		time.Sleep(time.Minute)
		asked := time.Now()
		done(t)(c.Restart(t.Context(), "l"))
		if took := time.Since(asked); took > time.Second {
			t.Errorf("the restart took %s", took)
		}
		time.Sleep(time.Minute)
		testenv.Equal(t, "rounds", []int64{rounds.Load(), others.Load()}, []int64{6, 1})
	})
}

func TestPauseAndStopHoldJobsBackAndWaitForThoseThatRun(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		var finished atomic.Int64
		started := make(chan int, 10)
		c.Start(errand.Name("w"), errand.Concurrency(1), numbers.Handle(func(_ context.Context, n int) error {
			started <- n
			time.Sleep(time.Duration(n) * time.Millisecond)
			finished.Add(1)
			return nil
		}))
		push(t, c, numbers, 900, errand.Queue("a"))
		testenv.Receive(t, "the start", started)
		done(t)(c.Pause(t.Context(), "a"))
		testenv.Equal(t, "jobs finished when the pause has happened", finished.Load(), 1)
		push(t, c, numbers, 1, errand.Queue("a"))
		push(t, c, numbers, 2, errand.Queue("b"))
		c.Await(counts{Done: 2, Ready: 1})

		done(t)(c.Stop(t.Context(), "w"))
		done(t)(c.Resume(t.Context(), "a"))
		time.Sleep(100 * time.Millisecond)
		testenv.Equal(t, "counts while stopped", c.Counts(), counts{Done: 2, Ready: 1})
		done(t)(c.Client.Start(t.Context(), "w"))
		c.Await(counts{Done: 3})
	})
}

// supervised runs a worker again whenever it ends for a restart, and counts its starts.
func supervised(t *testing.T, c *testenv.Client, options ...errand.RunOption) *atomic.Int64 {
	var starts atomic.Int64
	var running sync.WaitGroup
	running.Go(func() {
		for err := errand.ErrRestart; errors.Is(err, errand.ErrRestart); err = c.Run(t.Context(), options...) {
			starts.Add(1)
		}
	})
	t.Cleanup(running.Wait)
	return &starts
}

func TestRestartReachesEveryOlderWorkerOfThatNameOnce(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		started, proceed := make(chan int, 1), make(chan struct{})
		slow := numbers.Handle(func(ctx context.Context, n int) error { started <- n; <-proceed; return ctx.Err() })
		worker := func(name string) *atomic.Int64 { return supervised(t, c, errand.Name(name), errand.Grace(0), slow) }
		awaitWorkers := func(n int) {
			testenv.Eventually(t, "the workers are up", func() bool { return len(status(t, c).Workers) == n })
		}
		busy := worker("app")
		push(t, c, numbers, 1, errand.Tries(1))
		testenv.Receive(t, "the start", started)
		other := worker("app2")
		awaitWorkers(2)

		// The busy worker is older than both requests, and cannot act on the first before the second.
		_, err := c.Restart(t.Context(), "app")
		must(t, err)
		between := worker("app")
		awaitWorkers(3)
		command, err := c.Restart(t.Context(), "app")
		newer := worker("app")
		time.Sleep(time.Second)
		close(proceed)
		done(t)(command, err)
		awaitWorkers(4)
		time.Sleep(time.Second)
		starts := []int64{busy.Load(), between.Load(), newer.Load(), other.Load()}
		if !slices.Equal(starts, []int64{2, 2, 1, 1}) {
			t.Errorf("starts are %v", starts)
		}
		testenv.Equal(t, "counts", c.Counts(), counts{Done: 1})
	})
}

func TestRestartReachesAWorkerThatHasOnlyJustShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := memory.New()
		var asked atomic.Bool
		c := testenv.NewClient(t, tapped{Store: st, apply: func(send func() error, _ []store.Change) error {
			err := send()
			if !asked.Swap(true) {
				_, err = errand.New(st).Restart(t.Context(), "app")
			}
			return err
		}})
		starts := supervised(t, c, errand.Name("app"), numbers.Handle(alwaysFail))
		time.Sleep(time.Minute)
		testenv.Equal(t, "starts", starts.Load(), 2)
	})
}

func TestLoopsAndSchedulesGoOnWhileARestartWaitsForALongJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := testenv.NewClient(t, memory.New())
		var rounds atomic.Int64
		push(t, c, numbers, 1)
		starts := supervised(t, c, errand.Name("app"),
			numbers.Handle(func(ctx context.Context, _ int) error { time.Sleep(30 * time.Minute); return ctx.Err() }),
			errand.Loop("l", time.Minute, func(context.Context) error { rounds.Add(1); return nil }),
			errand.NewTask[int]("tick").Cron("* * * * *", nil, 1, errand.OnOverlap(errand.OverlapAllow)))
		time.Sleep(time.Second)
		_, err := c.Restart(t.Context(), "app")
		must(t, err)
		time.Sleep(10 * time.Minute)
		testenv.Equal(t, "rounds, counts and state", []any{int(rounds.Load()), c.Counts(), status(t, c).Workers[0].Ending}, []any{11, counts{Running: 1, Ready: 10}, true})
		time.Sleep(21 * time.Minute)
		testenv.Equal(t, "starts", starts.Load(), 2)
	})
}
