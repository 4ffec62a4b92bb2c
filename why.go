package errand

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/internal/control"
	"github.com/errand/errand/internal/flow"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/limit"
	"github.com/errand/errand/store"
)

// Reason is a sentence, whose format can be translated.
type Reason struct {
	Format string
	Args   []any
}

func (r Reason) String() string { return fmt.Sprintf(r.Format, r.Args...) }

// MarshalText gives the sentence.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// Why says in plain words why a job is not running.
func (c *Client) Why(ctx context.Context, id string) ([]Reason, error) {
	j, err := c.findOne(ctx, id, false)
	q := &inquiry{c: c, found: j}
	for _, ask := range []func(context.Context) error{q.ofState, q.ofWorkflow, q.ofGroup, q.ofWorkers} {
		if err == nil && !q.settled {
			err = ask(ctx)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("job %.60q: %w", id, err)
	}
	if len(q.reasons) == 0 {
		q.say("It is ready, and waits for its turn at a free worker.")
	}
	return q.reasons, nil
}

type inquiry struct {
	c *Client
	*found
	reasons []Reason
	settled bool
}

func (q *inquiry) say(format string, args ...any) {
	q.reasons = append(q.reasons, Reason{format, args})
}

func moment(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }

func (q *inquiry) ofState(context.Context) error {
	due, cause := q.Due().Std(), strings.SplitN(publish(&q.Job, q.state).LastError(), "\n", 2)[0]
	switch q.settled = q.state == Running || q.state == Failed || q.state == Done; {
	case q.state == Running:
		q.say("It is running.")
	case q.state == Failed:
		q.say("It failed for good at %s, and stays until it is retried or deleted: %s", moment(due), cause)
	case q.state == Done:
		q.say("It has finished.")
	case q.state == Scheduled && q.Attempts > 0:
		q.say("It is not due until %s. Attempt %d failed: %s", moment(due), q.Attempts, cause)
	case q.Later != nil && q.Group != "" && q.Flow == nil:
		q.say("It is not due until %s.", moment(q.Later.Resolve(due).Std()))
	case q.state == Scheduled:
		q.say("It is not due until %s.", moment(due))
	}
	return nil
}

func (q *inquiry) ofWorkflow(ctx context.Context) error {
	if q.Flow == nil || q.state != Blocked {
		return nil
	}
	parents, err := flow.Parents(ctx, q.c.store, q.Stored.ID)
	parents = slices.DeleteFunc(parents, func(n flow.Node) bool { return n.Ended && !n.Broken() })
	const most = 5
	for _, n := range parents[:min(len(parents), most)] {
		q.say("It waits for step %q of workflow %s, which has %d of %d jobs left.", n.Name, flow.WorkflowOf(n.ID), n.Left, n.Jobs)
	}
	if len(parents) > most {
		q.say("It waits for %d more steps.", len(parents)-most)
	}
	if w, _ := q.c.Workflow(ctx, q.Stored.ID); w != nil && w.State == "halted" { // without it, the answer is only shorter
		step := w.Steps[slices.IndexFunc(w.Steps, func(s StepStatus) bool { return s.Failed > 0 })]
		q.say("The workflow is halted until job %s of step %q is retried.", step.Job, step.Name)
	}
	return err
}

func (q *inquiry) ofGroup(ctx context.Context) error {
	if q.Group == "" || q.Head {
		return nil
	}
	head, err := flow.Head(ctx, q.c.store, q.Group)
	if head != "" {
		q.say("It is behind job %s in group %q.", head, q.Group)
	}
	return err
}

func (q *inquiry) ofWorkers(ctx context.Context) error {
	directives, err := control.Read(ctx, q.c.store)
	if slices.Contains(directives.Paused(), q.Queue) {
		q.say("Its queue %q is paused.", q.Queue)
	}
	workers, workersErr := q.c.Workers(ctx)
	if err = cmp.Or(err, workersErr); err != nil {
		return err
	}
	var stopped string
	var limits []job.Limit
	for _, w := range slices.Backward(workers) { // the newest first
		was := w.Stopped
		switch w.Stopped = false; {
		case !w.Serves(q.Queue, q.Task):
		case was:
			stopped = w.Name
		default:
			if limits = w.limits[q.Task]; !slices.Contains(w.Tasks, q.Task) {
				limits = w.limits[""]
			}
			return q.ofLimits(ctx, limits)
		}
	}
	if stopped != "" {
		q.say("The worker %q, which knows its task, is stopped.", stopped)
	} else {
		q.say("No live worker takes task %q from queue %q.", q.Task, q.Queue)
	}
	return nil
}

func (q *inquiry) ofLimits(ctx context.Context, limits []job.Limit) error {
	if q.state != Ready || limits == nil {
		return nil
	}
	survey, err := q.c.store.Lanes(ctx, store.LaneQuery{States: []store.State{store.Running}})
	if err != nil {
		return err
	}
	ledger, err := limit.Read(ctx, q.c.store, limits, q.Name(), survey.Now)
	if err != nil {
		return err
	}
	o := ledger.Ask(q.Share(), int64(survey.Now)*1000)
	l := limitStatus(o.Limit)
	name := strconv.Quote(l.Name)
	if o.Own {
		name += fmt.Sprintf(" (%q)", q.Share())
	}
	switch until := moment(time.UnixMicro(o.Until)); {
	case o.Full:
		q.say("It waits at the limit %s, which lets %d run at once.", name, l.MaxRunning)
	case o.Held:
		q.say("It waits at the limit %s, which is held back until %s.", name, until)
	case o.Name != "":
		q.say("It waits at the limit %s, whose rate of %s lets the next job start at %s.", name, l.Rate, until)
	}
	return nil
}
