package php

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/outage"
	"github.com/errand/errand/internal/phpqueue"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/internal/worker"
	"github.com/errand/errand/store"
)

// request is a job as a process gets it. So many bytes of payload follow its line.
type request struct {
	ID         string `json:"id"`
	Queue      string `json:"queue"`
	Attempts   int    `json:"attempts"` // with this one
	Exceptions int    `json:"exceptions"`
	Created    int64  `json:"created"`
	Available  int64  `json:"available"`
	Size       int    `json:"size"`
	// Crash has the job take the way of one that has thrown, with this cause, and not run.
	Crash string `json:"crash,omitempty"`
}

// quota counts jobs towards MaxJobs.
type quota struct {
	limit        int64
	reached      func()
	taken, ended atomic.Int64
}

func (q *quota) spent() bool { return q.limit > 0 && q.taken.Load() >= q.limit }

// take reports whether a job may start. If so, the caller then says whether it did.
func (q *quota) take() bool {
	if q.taken.Add(1) > q.limit && q.limit > 0 {
		q.taken.Add(-1)
		return false
	}
	return true
}

func (q *quota) end(ran bool) {
	if !ran {
		q.taken.Add(-1)
	} else if q.ended.Add(1) == q.limit {
		q.reached()
	}
}

// handle is the worker's handler. Anything but nil gives the job back untouched.
func (s *shift) handle(ctx context.Context, claimed *worker.Run) error {
	j := s.feed.Job(&claimed.Stored)
	if s.open(j.Queue.Name) && s.quota.take() {
		a, err := s.run(ctx, j)
		ran := err == nil && !a.Declined
		if s.quota.end(ran); ran {
			return s.conclude(ctx, j, a)
		} else if ctx.Err() != nil {
			s.Log.Warn("a job was ended, and runs again", "queue", j.Queue.Name, "id", j.ID, "class", j.Class(), "cause", context.Cause(ctx))
		}
	}
	// By then the worker has given back the jobs behind this one, so this one lands in front of them.
	wake.Sleep(ctx, 300*time.Millisecond)
	return worker.Snooze(0)
}

func (s *shift) run(ctx context.Context, j *phpqueue.Job) (answer, error) {
	if err := phpqueue.Check(j.Payload); err != nil {
		return answer{Failure: []byte(err.Error()), Offset: s.hello.Offset}, nil
	}
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return answer{}, err
	}
	defer s.slots.Release(1)
	a, err := s.ask(ctx, line(j, ""), s.limit(j))
	if a.Crash == nil {
		return a, err
	}
	// Another process lets the framework decide between a further attempt and the failed list.
	crash := job.Cut(string(a.Crash))
	s.Log.Warn("a job's process has ended", "queue", j.Queue.Name, "id", j.ID, "class", j.Class(), "cause", crash)
	if a, err = s.ask(ctx, line(j, crash), s.limit(j)); a.Crash != nil {
		a = answer{Failure: fmt.Appendf(nil, "%s\nand while its failure was handled: %s", crash, a.Crash), Offset: s.hello.Offset}
	}
	return a, err
}

func line(j *phpqueue.Job, crash string) []byte {
	header, _ := json.Marshal(request{j.ID, j.Queue.Name, j.Runs + 1, j.Exceptions, j.Created, j.Available, len(j.Payload), crash})
	return append(append(header, '\n'), j.Payload...)
}

// limit is when a job's process is killed. One that can end itself at the timeout gets time for that.
func (s *shift) limit(j *phpqueue.Job) time.Duration {
	timeout, own := j.Timeout()
	if !own {
		timeout = time.Duration(s.hello.Timeout) * time.Second
	}
	if timeout > 0 && s.hello.Alarm {
		timeout += 5 * time.Second
	}
	return timeout
}

func (s *shift) conclude(ctx context.Context, j *phpqueue.Job, a answer) error {
	word := "Processed"
	if a.Cut != nil {
		s.Log.Warn("a job's process has ended, after the job had deleted or released itself", "queue", j.Queue.Name, "id", j.ID, "class", j.Class(), "cause", job.Cut(string(a.Cut)))
	}
	if a.Counted {
		j.Exceptions++
	}
	switch settings := s.hello.Settings; {
	case a.Release != nil && *a.Release == 0 && a.Endless:
		word = "Released"
		j.Release(worker.GrowingBackoff(j.Exceptions))
	case a.Release != nil:
		word = "Released"
		j.Release(time.Duration(*a.Release) * time.Second)
	case a.Left && !settings.NeverLapse: // it runs again when a stock worker's reservation would lapse
		j.Release(time.Duration(max(settings.RetryAfter, 1)) * time.Second)
	}
	if a.Failure != nil && !s.keepFailure(ctx, j, a) {
		return worker.Snooze(0)
	}
	if a.Failure != nil || a.Kept {
		word = "Failed"
	}
	s.tally.add(j.Queue.Name, word == "Processed" && !a.Left, word == "Failed" || a.Threw)
	if !s.Quiet && s.Stdout != nil {
		_, _ = fmt.Fprintf(s.Stdout, "[%s][%s] %s: %s\n", time.Now().UTC().Add(time.Duration(s.hello.Offset)*time.Second).Format(time.DateTime), printable(j.ID), word, printable(j.Class())) // a broken log fails no job
	}
	if s.Rest > 0 {
		wake.Sleep(ctx, s.Rest)
	}
	return nil
}

func printable(text string) string {
	for _, r := range text {
		if !strconv.IsPrint(r) {
			return strconv.Quote(text)
		}
	}
	return text
}

// keepFailure puts a job in the application's failed table or else in Errand's failed list, before
// it leaves its queue. It gives up only when ctx ends.
func (s *shift) keepFailure(ctx context.Context, j *phpqueue.Job, a answer) bool {
	now := time.Now().In(time.FixedZone("", a.Offset))
	meta := job.Meta{Attempts: j.Runs + 1}
	meta.Fail(store.TimeOf(now), string(a.Failure))
	insert := store.Insert{ID: job.NewID(), State: store.Failed, Lane: job.Lane{Queue: j.Queue.Name, Task: s.feed.Task}.Name(), Meta: meta.Encode(), Payload: j.Payload}
	for wait := time.Duration(0); wake.Sleep(ctx, wait); wait = outage.NextWait(wait) {
		err := s.feed.Connection.RecordFailure(ctx, j, string(a.Failure), now)
		if err == nil {
			return true
		}
		if _, ownErr := s.link.Apply(ctx, store.Change{Inserts: []store.Insert{insert}}); ownErr == nil {
			if !errors.Is(err, phpqueue.ErrNoFailedTable) {
				s.Log.Error("the application's table of failed jobs cannot be written", "error", err)
			}
			s.Log.Error(`job failed for good; see "errand jobs show ID"`, "id", insert.ID, "class", j.Class(), "error", firstLine(a.Failure))
			return true
		}
	}
	return false
}

func firstLine(text []byte) string {
	first, _, _ := bytes.Cut(text, []byte("\n"))
	return job.Cut(string(first))
}
