package php

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/errand/errand/internal/history"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// tally counts finished jobs and failed tries by queue, so that no job waits for Errand's own store.
type tally struct {
	mu           sync.Mutex
	done, errors map[string]int64
}

func (t *tally) add(queue string, done, failed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done == nil {
		t.done, t.errors = map[string]int64{}, map[string]int64{}
	}
	if done {
		t.done[queue]++
	} else if failed {
		t.errors[queue]++
	}
}

func (t *tally) take(prefix string) (writes []store.Write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for queue, n := range t.done {
		writes = append(writes, store.Write{Name: prefix + queue, Step: n})
	}
	for queue, n := range t.errors {
		writes = append(writes, store.Write{Name: job.ErrorCounter(prefix + queue), Step: n})
	}
	t.done, t.errors = nil, nil
	return writes
}

// countLoop passes on the tally and, for the charts, the backlog.
func (s *shift) countLoop(ctx context.Context) {
	prefix, nextBacklog := job.NewDonePrefix(), time.Now()
	var counts store.Change
	for live := true; live; {
		if live = wake.Sleep(ctx, time.Second); len(counts.Writes) == 0 || !live {
			counts.Writes = append(counts.Writes, s.tally.take(prefix)...)
		}
		if began := time.Now(); live && began.After(nextBacklog) {
			counts.Writes = append(counts.Writes, s.backlog(ctx)...)
			nextBacklog = began.Add(max(history.Interval, 100*time.Since(began)))
		}
		if len(counts.Writes) == 0 {
			continue
		}
		if _, err := s.link.Apply(context.WithoutCancel(ctx), counts); err == nil {
			counts.Writes = nil
		}
	}
}

func (s *shift) backlog(ctx context.Context) (writes []store.Write) {
	for _, q := range s.hello.Queues {
		stats, _ := s.feed.Connection.Count(ctx, q) // the worker reports an outage
		value, _ := json.Marshal(history.Sample{Ready: stats.Ready, Waited: stats.Waited.Milliseconds()})
		writes = append(writes, store.Write{Name: history.BacklogPrefix + s.feed.Task + "/" + q.Name, Value: value})
	}
	return writes
}
