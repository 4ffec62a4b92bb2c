package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/store"
)

// Reading jobs for a screen.

// ErrBadCursor is returned, wrapped, for a cursor that [Client.Page] has not given.
var ErrBadCursor = errors.New("the cursor cannot be read")

// bookmark is how far a listing has come.
type bookmark struct {
	state store.State
	after store.Position
	limit int // of a read
}

func (p *pager) resume() {
	if p.scan.Limit = p.at.limit; p.scan.State == p.at.state && p.at.after.Compare(p.scan.After) > 0 {
		p.scan.After = p.at.after
	}
}

func (b bookmark) String() string { return fmt.Sprintf("%d_%d_%s", b.state, b.after.Due, b.after.ID) }

// Page returns up to limit of the jobs that [Client.Jobs] would yield, from a cursor on, and the cursor
// of the next page, or "" at the end. The first cursor is "". It returns soon, so when few jobs match, or
// when payloads are large, a page can be short or empty without being the last.
func (c *Client) Page(ctx context.Context, filter Filter, cursor string, limit int) (jobs []*Job, next string, err error) {
	const patience, maxBytes = 100 * time.Millisecond, 1 << 20
	at := bookmark{after: store.Start, limit: max(limit, 1) + 1}
	if _, err := fmt.Sscanf(cursor, "%d_%d_%s", &at.state, &at.after.Due, &at.after.ID); cursor != "" && (err != nil || checkLabel("", cursor) != nil) {
		return nil, "", fmt.Errorf("list jobs from %.40q: %w", cursor, ErrBadCursor)
	}
	if filter != (Filter{State: filter.State, Queue: filter.Queue, Task: filter.Task}) {
		at.limit = 1000
	}
	began, bytes := time.Now(), 0
	for page, err := range c.pages(ctx, filter, States(), maxBytes, &at) {
		if err != nil {
			return nil, "", fmt.Errorf("list jobs: %w", err)
		}
		for _, j := range page {
			if len(jobs) >= limit {
				return jobs, next, nil
			}
			jobs, bytes = append(jobs, publish(&j.Job, j.state)), bytes+len(j.Stored.Payload)
			next = bookmark{state: j.Stored.State, after: j.Stored.Position()}.String()
		}
		if time.Since(began) > patience && at.after.ID != "" || bytes > maxBytes {
			return jobs, at.String(), nil
		}
	}
	return jobs, "", nil
}

var particulars = regexp.MustCompile(`\b[\w.-]*\d[\w.-]*\b`)

// Cause returns the first line of the job's last error, with # for each word that has a digit, unless that is
// a number like an exit or HTTP status. Jobs that failed for one reason tend to have one cause.
func (j *Job) Cause() string { return causeOf(j.LastError()) }

func (j *found) cause() string {
	if len(j.Failures) == 0 {
		return causeOf("")
	}
	return causeOf(j.Failures[len(j.Failures)-1].Error)
}

var statusCode = regexp.MustCompile(`^(exit status|status|HTTP) \d+`)

func causeOf(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	line = strings.ToValidUTF8(line[:min(len(line), 200)], "")
	status := statusCode.FindString(line)
	return cmp.Or(strings.TrimSpace(status+particulars.ReplaceAllString(line[len(status):], "#")), "?")
}

// FailureGroup is the failed jobs of one task with one cause.
type FailureGroup struct {
	Task  string    `json:"task"`
	Cause string    `json:"cause"`
	Jobs  int       `json:"jobs"`
	Last  time.Time `json:"last"`
	ID    string    `json:"id"` // of the last one
}

// Failures reads all failed jobs, and returns their groups, the largest first. Past 1,000 groups, the rest
// of each task's jobs are one with no cause.
func (c *Client) Failures(ctx context.Context) ([]FailureGroup, error) {
	groups := map[[2]string]FailureGroup{}
	for page, err := range c.pages(ctx, Filter{State: Failed}, States(), 0, nil) {
		if err != nil {
			return nil, fmt.Errorf("list failures: %w", err)
		}
		for _, j := range page {
			key := [2]string{j.Task, j.cause()}
			if _, known := groups[key]; !known && len(groups) >= 1000 {
				key[1] = ""
			}
			groups[key] = FailureGroup{key[0], key[1], groups[key].Jobs + 1, j.Stored.Due.Std(), j.Stored.ID}
		}
	}
	sorted := slices.AppendSeq([]FailureGroup{}, maps.Values(groups))
	slices.SortFunc(sorted, func(a, b FailureGroup) int {
		return cmp.Or(b.Jobs-a.Jobs, cmp.Compare(a.Task, b.Task), cmp.Compare(a.Cause, b.Cause))
	})
	return sorted, nil
}
