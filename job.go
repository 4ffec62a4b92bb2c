package errand

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// State is where a job stands.
type State string

// The states of a job.
const (
	Scheduled State = "scheduled" // its due time has not come
	Ready     State = "ready"     // it waits for a worker
	Running   State = "running"   // a worker holds it
	Blocked   State = "blocked"   // it waits for something other than time
	Failed    State = "failed"    // it has failed for good, and stays until retried or deleted
	Done      State = "done"      // it has finished, and its task has Keep
)

// Job is one request to run a task, as it was when it was read.
type Job struct {
	ID       string
	Task     string
	Queue    string
	State    State
	Priority int
	Key      string
	Tenant   string
	Group    string
	Payload  json.RawMessage
	// Attempt is the number of the try that is under way or comes next, from 1. For a job that has
	// ended it is that of the last one. Only a handler's own failure raises it.
	Attempt int
	// Attempts is how many tries have been used up.
	Attempts int
	// Tries is how many the job gets. Outside a handler, 0 means that the worker's task decides.
	Tries   int
	Snoozes int
	// Due is when the job may start. For a listed job that is running, failed or done, it is when the
	// lease ends, when it failed, or when it will be removed.
	Due      time.Time
	Failures []Failure // the last ten, oldest first
}

// Failure is one failed try of a job.
type Failure struct {
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Error   string    `json:"error"`
}

// Created returns when the job was pushed, by the producer's clock.
func (j *Job) Created() time.Time { return job.Created(j.ID) }

// LastError returns the text of the latest failure, or "".
func (j *Job) LastError() string {
	if len(j.Failures) == 0 {
		return ""
	}
	return j.Failures[len(j.Failures)-1].Error
}

type jobKey struct{}

// JobFrom returns the job that a handler's context belongs to, or nil outside a handler. In a
// failure callback it is the job that failed.
func JobFrom(ctx context.Context) *Job {
	j, _ := ctx.Value(jobKey{}).(*Job)
	return j
}

func publish(j *job.Job, state State) *Job {
	public := &Job{
		ID: j.Stored.ID, Task: j.Task, Queue: j.Queue, State: state, Priority: j.Priority,
		Key: string(j.Key), Tenant: j.Tenant, Group: j.Group, Payload: j.Stored.Payload,
		Attempt: j.Attempts + 1, Attempts: j.Attempts, Tries: j.Tries, Snoozes: j.Snoozes, Due: j.Stored.Due.Std(),
	}
	if state == Failed || state == Done {
		public.Attempt = cmp.Or(j.Attempts, 1)
	}
	for _, f := range j.Failures {
		public.Failures = append(public.Failures, Failure{f.Attempt, f.At.Std(), f.Error})
	}
	return public
}

// stateOf counts a job whose lease has lapsed as ready, since no worker holds it.
func stateOf(stored store.State, due bool) State {
	switch {
	case stored == store.Failed:
		return Failed
	case stored == store.Done:
		return Done
	case stored == store.Blocked:
		return Blocked
	case due:
		return Ready
	case stored == store.Running:
		return Running
	}
	return Scheduled
}
