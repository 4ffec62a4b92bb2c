package testenv

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/errand/errand"
	"github.com/errand/errand/store"
)

// Log is a buffer that goroutines and processes may write to while a test reads it.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// newLog returns a log that is shown if the test fails.
func newLog(t testing.TB, name string) *Log {
	log := &Log{}
	t.Cleanup(func() {
		if text := log.String(); t.Failed() && text != "" {
			t.Logf("%s:\n%s", name, text[max(len(text)-4000, 0):])
		}
	})
	return log
}

// Client is a client whose extra methods end the test on an error.
type Client struct {
	*errand.Client
	Log *Log
	t   testing.TB
}

// NewClient returns a client for st.
func NewClient(t testing.TB, st store.Store) *Client {
	log := newLog(t, "log")
	return &Client{errand.New(st, errand.Logger(slog.New(slog.NewTextHandler(log, nil)))), log, t}
}

// Start runs a worker until stop is called or the test ends.
func (c *Client) Start(options ...errand.RunOption) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- c.Run(ctx, options...) }()
	stop = sync.OnceFunc(func() {
		cancel()
		Must(c.t, Receive(c.t, "the worker to stop", stopped))
	})
	c.t.Cleanup(stop)
	return stop
}

// Drain runs a worker until it has nothing left to do.
func (c *Client) Drain(options ...errand.RunOption) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	Must(c.t, c.Run(ctx, append(options, errand.StopWhenEmpty())...))
	Must(c.t, ctx.Err())
}

// Add pushes jobs, and returns the first one's ID.
func (c *Client) Add(requests ...errand.Request) string {
	c.t.Helper()
	receipts, err := c.Push(c.t.Context(), requests...)
	Must(c.t, err)
	return receipts[0].ID
}

// Get reads a job.
func (c *Client) Get(id string) *errand.Job {
	c.t.Helper()
	job, err := c.Job(c.t.Context(), id)
	Must(c.t, err)
	return job
}

// List reads the jobs that match filter.
func (c *Client) List(filter errand.Filter) (jobs []*errand.Job) {
	c.t.Helper()
	for job, err := range c.Jobs(c.t.Context(), filter) {
		Must(c.t, err)
		jobs = append(jobs, job)
	}
	return jobs
}

// Counts is the number of jobs by state, in all queues.
type Counts struct{ Ready, Scheduled, Running, Blocked, Failed, Done int }

// Counts reads the counts.
func (c *Client) Counts() (sum Counts) {
	c.t.Helper()
	stats, err := c.Stats(c.t.Context())
	Must(c.t, err)
	for _, q := range stats {
		sum = Counts{sum.Ready + q.Ready, sum.Scheduled + q.Scheduled, sum.Running + q.Running, sum.Blocked + q.Blocked, sum.Failed + q.Failed, sum.Done + q.Done}
	}
	return sum
}

// Await waits until the counts are as given.
func (c *Client) Await(want Counts) {
	c.t.Helper()
	var got Counts
	defer func() {
		if got != want {
			c.t.Logf("the counts are %+v, not %+v", got, want)
		}
	}()
	Eventually(c.t, "the counts are right", func() bool { got = c.Counts(); return got == want })
}
