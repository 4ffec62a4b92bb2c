package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/logtail"
)

// view reads what the pages, the API and the metrics show.
type view struct {
	client    *errand.Client
	elsewhere func(context.Context, func(error)) (Queues, error)
	counts    cached[counts]
	failures  cached[[]errand.FailureGroup]
	history   cached[history]
	workflows cached[[]*errand.WorkflowStatus]
}

type counts struct {
	queues     []errand.QueueStats
	keepers    map[string][]string
	unreadable []string
}

type history struct {
	Hour []errand.Sample `json:"hour"`
	Day  []errand.Sample `json:"day"`
}

func newView(c *errand.Client, elsewhere func(context.Context, func(error)) (Queues, error)) *view {
	v := &view{client: c, elsewhere: elsewhere}
	v.counts.load, v.failures.load, v.workflows.load = v.count, c.Failures, v.latestWorkflows
	v.history.load = func(ctx context.Context) (h history, err error) {
		h.Hour, h.Day, err = c.History(ctx)
		return h, err
	}
	return v
}

// warmUp spares the first visitor the wait. Errors show when someone looks.
func (v *view) warmUp(ctx context.Context) {
	_, _, _ = v.counts.get(ctx)
	_, _, _ = v.history.get(ctx)
	_, _, _ = v.failures.get(ctx)
}

func (v *view) withOthers(ctx context.Context, unreadable func(error), use func(Queues) error) error {
	if v.elsewhere == nil {
		return nil
	}
	others, err := v.elsewhere(ctx, unreadable)
	if err != nil {
		return err
	}
	return errors.Join(use(others), others.Close())
}

func (v *view) count(ctx context.Context) (c counts, err error) {
	if c.queues, err = v.client.Stats(ctx); err != nil {
		return c, err
	}
	err = v.withOthers(ctx, func(err error) { c.unreadable = append(c.unreadable, err.Error()) }, func(others Queues) error {
		c.queues, c.keepers = others.AddStats(ctx, c.queues), others.Names()
		return nil
	})
	return c, err
}

type queue struct {
	errand.QueueStats
	WaitedMillis int64    `json:"waited_ms"`
	Workers      int      `json:"workers"`
	KeptBy       []string `json:"kept_by,omitempty"` // PHP applications
}

type overview struct {
	Queues     []queue   `json:"queues"`
	CountedAt  time.Time `json:"counted_at"`
	Unreadable []string  `json:"unreadable,omitempty"`

	status errand.Status
}

// overview has counts that may be old, with all else as it is now.
func (v *view) overview(ctx context.Context) (overview, error) {
	status, err := v.client.Status(ctx)
	if err != nil {
		return overview{}, err
	}
	c, at, err := v.counts.get(ctx)
	o := overview{[]queue{}, at, c.unreadable, status}
	for _, stats := range c.queues {
		q := queue{stats, stats.Waited.Milliseconds(), 0, c.keepers[stats.Name]}
		q.Paused = slices.Contains(status.Paused, q.Name)
		for _, w := range status.Workers {
			if w.ServesQueue(q.Name) && (q.KeptBy != nil || q.ReadyTasks == nil || slices.ContainsFunc(q.ReadyTasks, func(task string) bool { return w.Serves(q.Name, task) })) {
				q.Workers++
			}
		}
		o.Queues = append(o.Queues, q)
	}
	return o, err
}

type jobPage struct {
	Jobs []*errand.Job `json:"jobs"`
	Next string        `json:"next"`
}

// othersCursor is followed by how many of the jobs that are kept elsewhere have been listed.
const othersCursor = "elsewhere_"

func (v *view) jobs(ctx context.Context, filter errand.Filter, cursor string, limit int) (p jobPage, err error) {
	listed, beyond := strings.CutPrefix(cursor, othersCursor)
	if !beyond {
		p.Jobs, p.Next, err = v.client.Page(ctx, filter, cursor, limit)
	}
	if p.Jobs = append([]*errand.Job{}, p.Jobs...); err != nil || p.Next != "" {
		return p, err
	}
	skip, _ := strconv.Atoi(listed) // any other cursor starts at the first
	err = v.withOthers(ctx, func(error) {}, func(others Queues) error {
		n := 0
		for j, err := range others.Jobs(ctx, filter) {
			if err != nil || len(p.Jobs) == limit {
				p.Next = othersCursor + strconv.Itoa(n)
				return err
			}
			if n++; n > skip {
				p.Jobs = append(p.Jobs, j)
			}
		}
		return nil
	})
	return p, err
}

// job also reports whether the job is in the store, so that it can be changed.
func (v *view) job(ctx context.Context, id string) (j *errand.Job, own bool, err error) {
	if j, err = v.client.Job(ctx, id); !errors.Is(err, errand.ErrNotFound) || v.elsewhere == nil {
		return j, true, err
	}
	err = v.withOthers(ctx, func(error) {}, func(others Queues) (err error) {
		j, err = others.Job(ctx, id)
		return err
	})
	return j, false, err
}

// latestWorkflows has the newest first.
func (v *view) latestWorkflows(ctx context.Context) ([]*errand.WorkflowStatus, error) {
	const most = 200
	latest := []*errand.WorkflowStatus{}
	for w, err := range v.client.Workflows(ctx) {
		if err != nil {
			return nil, err
		}
		latest = append(latest[max(len(latest)+1-most, 0):], w)
	}
	slices.Reverse(latest)
	return latest, nil
}

type logEnd struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

func (v *view) logs(ctx context.Context, name string) (logs []logEnd, err error) {
	status, err := v.client.Status(ctx)
	if err != nil {
		return nil, err
	}
	paths, err := logtail.Paths(status, name)
	if err != nil {
		return nil, problem{err, http.StatusNotFound}
	}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		var text []byte
		if err = logtail.SeekLastLines(file, 200); err == nil {
			text, err = io.ReadAll(io.LimitReader(file, 1<<20))
		}
		if file.Close(); err != nil {
			return nil, err
		}
		logs = append(logs, logEnd{path, string(text)})
	}
	return logs, nil
}
