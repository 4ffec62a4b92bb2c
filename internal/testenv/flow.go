package testenv

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand"
)

// Flow is a producer and a worker that run until the test ends, and keep their own records.
type Flow struct {
	t       testing.TB
	stop    context.CancelFunc
	pushing sync.WaitGroup

	mu       sync.Mutex
	accepted []int
	runs     map[int]int
	lastRun  int
}

var flowTask = errand.NewTask[int]("flow")

// StartFlow pushes a job every few milliseconds, every second one with a key, and runs them.
func StartFlow(t testing.TB, c *Client) *Flow {
	ctx, stop := context.WithCancel(context.Background())
	f := &Flow{t: t, stop: stop, runs: map[int]int{}}
	c.Start(errand.Lease(3*time.Second), flowTask.Handle(func(_ context.Context, n int) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.runs[n]++
		f.lastRun = max(f.lastRun, n)
		return nil
	}))
	f.pushing.Go(func() {
		for n := 1; ctx.Err() == nil; n++ {
			key := []string{"", fmt.Sprint(n)}[n%2]
			if _, err := flowTask.Push(context.Background(), c, n, errand.Key(key)); err == nil {
				f.mu.Lock()
				f.accepted = append(f.accepted, n)
				f.mu.Unlock()
			}
			time.Sleep(2 * time.Millisecond)
		}
	})
	t.Cleanup(f.pushing.Wait)
	t.Cleanup(stop)
	return f
}

func (f *Flow) locked(read func() bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return read()
}

// Moves waits until a job has run that is n pushes newer than any accepted so far.
func (f *Flow) Moves(n int) {
	f.t.Helper()
	f.locked(func() bool {
		if len(f.accepted) > 0 {
			n += f.accepted[len(f.accepted)-1]
		}
		return true
	})
	Eventually(f.t, "jobs flow", func() bool { return f.locked(func() bool { return f.lastRun >= n }) })
}

// Finish stops the producer, and checks that every accepted push ran, and none twice.
func (f *Flow) Finish() {
	f.t.Helper()
	f.stop()
	f.pushing.Wait()
	for _, n := range f.accepted {
		Eventually(f.t, fmt.Sprint("job ", n, " has run"), func() bool { return f.locked(func() bool { return f.runs[n] > 0 }) })
	}
	f.locked(func() bool {
		for n, runs := range f.runs {
			if runs > 1 {
				f.t.Errorf("job %d ran %d times", n, runs)
			}
		}
		return true
	})
}
