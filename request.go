package errand

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// DefaultQueue is the queue of a job that names none.
const DefaultQueue = "default"

// Request describes a job to push. [Task.Push] makes one for you; use requests directly to push
// jobs of several tasks in one step, or when the task is known only by name. The fields are those
// of the options with the same names.
type Request struct {
	Task     string
	Payload  json.RawMessage // reaches the handler byte for byte; none means null
	Queue    string
	Priority int
	Tries    int // 0 leaves it to the handler's task
	Key      string
	Tenant   string // none means the tenant of the job that is pushing, if any
	Group    string
	After    time.Duration
	At       time.Time
}

// Validate returns the error with which a push would refuse r, if any.
func (r *Request) Validate() error { return r.refusal(cmp.Or(r.checkFields(), r.checkJSON())) }

// refusal names the task in err.
func (r *Request) refusal(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("push %.60q: %w", r.Task, err)
}

func (r *Request) checkFields() error {
	switch {
	case len(r.Payload) > MaxPayload:
		return fmt.Errorf("payload is %d bytes, the limit is 16 MiB (%d); store the data elsewhere and pass its address", len(r.Payload), MaxPayload)
	case !r.At.IsZero() && r.After != 0:
		return errors.New("it has both a delay and a time; give one of them")
	case !r.At.IsZero() && (r.At.Year() < 1970 || r.At.Year() > 9000):
		return fmt.Errorf("time %s is outside the years 1970 to 9000", r.At.Format(time.RFC3339))
	}
	return cmp.Or(
		checkName("task", r.Task),
		checkQueue(cmp.Or(r.Queue, DefaultQueue)),
		checkKey("key", r.Key),
		checkLabel("tenant", r.Tenant),
		checkLabel("group", r.Group),
		checkRange("priority", r.Priority, -MaxPriority, MaxPriority),
		checkRange("tries", cmp.Or(r.Tries, 1), 1, MaxTries),
		checkDuration("delay", r.After),
	)
}

func (r *Request) checkJSON() error {
	switch {
	case r.Payload == nil || len(r.Payload) > MaxPayload:
		return nil
	case !utf8.Valid(r.Payload):
		return fmt.Errorf("payload %.60q is not UTF-8 text", r.Payload)
	case json.Valid(r.Payload):
		return nil
	}
	return fmt.Errorf("payload %.60q is not valid JSON: %w", r.Payload, json.Unmarshal(r.Payload, new(json.RawMessage)))
}

// insert makes the job for a valid request.
func (r *Request) insert(ctx context.Context, timer bool) store.Insert {
	meta := job.Meta{Timer: timer, Tenant: r.Tenant, Group: r.Group, Tries: r.Tries}
	if r.Key != "" {
		meta.Key = []byte(r.Key)
	}
	if parent := JobFrom(ctx); parent != nil && r.Tenant == "" {
		meta.Tenant = parent.Tenant
	}
	in := store.Insert{
		ID:      job.NewID(),
		Lane:    job.Lane{Queue: cmp.Or(r.Queue, DefaultQueue), Task: r.Task, Priority: r.Priority}.Name(),
		Due:     store.After(r.After),
		Key:     job.Key(r.Task, r.Key),
		Meta:    meta.Encode(),
		Payload: r.Payload,
	}
	if timer {
		in.Key = job.TimerKey(r.Task, r.Key)
	}
	if !r.At.IsZero() {
		in.Due = store.At(store.TimeOf(r.At.Add(time.Millisecond - 1))) // rounded up, so never early
	}
	if in.Payload == nil {
		in.Payload = []byte("null")
	}
	return in
}
