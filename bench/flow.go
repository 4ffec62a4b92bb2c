package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/stores"
)

const kinds = 10_000 // of tenants or groups

// drainMarked is a drain whose jobs are dealt out to tenants or groups.
func drainMarked(mark func(string) errand.PushOption) func(context.Context, subject) ([]float64, error) {
	return func(ctx context.Context, s subject) ([]float64, error) {
		for n := 0; n < backlog; n += bulkSize {
			requests := make([]errand.Request, bulkSize)
			for i, p := range payloads(n, bulkSize) {
				requests[i], _ = benchTask.Request(p, mark(fmt.Sprint("company-", p.N%kinds))) // the push checks it again
			}
			if _, err := s.client().Push(ctx, requests...); err != nil {
				return nil, err
			}
		}
		return s.timeDrain(ctx, backlog, 0, time.Minute)
	}
}

func (s subject) client() *errand.Client { return s.queue.(errandQueue).client }

func drainBesideBlocked(ctx context.Context, s subject) ([]float64, error) {
	const workflows = 100
	never := errand.NewTask[payload]("never")
	for range workflows {
		steps := errand.Chain(never.Step("first", payload{}), benchTask.Step("blocked", payloads(0, 10*backlog/workflows)...))
		if _, err := (errand.Workflow{Name: "waiting", Steps: steps}).Push(ctx, s.client()); err != nil {
			return nil, err
		}
	}
	if err := s.load(ctx, backlog, 0); err != nil {
		return nil, err
	}
	return s.timeDrain(ctx, backlog, 10*backlog+workflows, time.Minute)
}

// fanIn times a workflow of one job, many, and one that reads all their results. It also gives the
// largest live heap, in megabytes.
func fanIn(jobs int) func(context.Context, subject) ([]float64, error) {
	return func(ctx context.Context, s subject) ([]float64, error) {
		last := errand.NewTask[int]("last")
		steps := errand.Chain(benchTask.Step("first", payload{}), benchTask.Step("many", payloads(0, jobs)...), last.Step("last", 0))
		if err := pushApart(ctx, s.address, errand.Workflow{Name: "fan", Steps: steps}); err != nil {
			return nil, err
		}
		runtime.GC()
		runtime.GC() // the second empties the pools that the push has filled
		working, stop := context.WithCancel(ctx)
		heap, results, began := watchHeap(working), 0, time.Now()
		stopProfile := profiled()
		err := s.client().Run(working,
			benchTask.Handle(func(ctx context.Context, p payload) error { return errand.SetResult(ctx, p.N) }),
			last.Handle(func(ctx context.Context, _ int) error {
				defer stop()
				for n, err := range errand.Results[int](ctx) {
					if err == nil && n == results {
						results++
					}
				}
				return nil
			}))
		took := time.Since(began)
		stopProfile()
		if stop(); results != jobs {
			err = errors.Join(err, fmt.Errorf("the last step read %d of %d results", results, jobs))
		}
		return []float64{float64(jobs) / took.Seconds(), <-heap}, err
	}
}

// pushApart has connections of its own, since a driver keeps the buffers of its last statement.
func pushApart(ctx context.Context, address string, w errand.Workflow) error {
	st, err := stores.Open(ctx, address)
	if err != nil {
		return err
	}
	_, err = w.Push(ctx, errand.New(st))
	return errors.Join(err, st.Close())
}

func watchHeap(ctx context.Context) <-chan float64 {
	largest := make(chan float64, 1)
	go func() {
		sample, most := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			metrics.Read(sample)
			most = max(most, sample[0].Value.Uint64())
		}
		largest <- float64(most) / 1e6
	}()
	return largest
}

// underRate has two workers run jobs under a rate of 1,000 a second. It gives the starts of an average
// second and of the fullest one, by the handlers' own clock.
func underRate(ctx context.Context, s subject) ([]float64, error) {
	if err := s.load(ctx, 10_000, 0); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var starts []time.Time
	handler := errand.NewTask[payload](benchTask.Name(), errand.Rate("1000/s")).Handle(func(context.Context, payload) error {
		now := time.Now()
		mu.Lock()
		defer mu.Unlock()
		starts = append(starts, now)
		return nil
	})
	working, stop := context.WithTimeout(ctx, 5*time.Second)
	defer stop()
	var workers errgroup.Group
	for range 2 {
		workers.Go(func() error { return s.client().Run(working, handler) })
	}
	if err := workers.Wait(); err != nil || len(starts) == 0 {
		return nil, errors.Join(err, errors.New("no job started"))
	}
	slices.SortFunc(starts, time.Time.Compare)
	most := 0
	for first, i := 0, 0; i < len(starts); i++ {
		for starts[i].Sub(starts[first]) >= time.Second {
			first++
		}
		most = max(most, i-first+1)
	}
	return []float64{float64(len(starts)) / starts[len(starts)-1].Sub(starts[0]).Seconds(), float64(most)}, nil
}
