package errand

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/errand/errand/internal/control"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/outage"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// TakeIn makes jobs of the rows that other programs have inserted into a SQL store's table for pushes.
// Every worker does so by itself.
func (c *Client) TakeIn(ctx context.Context) (err error) {
	intake, more := c.store.(store.Intake)
	for more && err == nil {
		more, err = intake.TakeIn(ctx, fromRows)
	}
	if err != nil {
		return fmt.Errorf("take in the pushed rows: %w", err)
	}
	return nil
}

func (c *Client) takeInPage(ctx context.Context, link *outage.Link) bool {
	took, err := outage.Call(ctx, link, c.store.(store.Intake).TakeIn, fromRows)
	return took && err == nil
}

// takeInLoop looks often only where the table is in use.
func (c *Client) takeInLoop(ctx context.Context, link *outage.Link) {
	var used time.Time
	for wait := time.Duration(0); wake.Sleep(ctx, wait); wait = min(20*time.Millisecond+min(time.Since(used), time.Hour)/1000, control.Interval) {
		for c.takeInPage(ctx, link) {
			used = time.Now()
		}
	}
}

// fromRows puts a row that is no valid job in the failed list, with the cause.
func fromRows(rows []store.Pushed) store.Change {
	requests, inserts := make([]Request, len(rows)), make([]store.Insert, len(rows))
	for i, row := range rows {
		fields, err := DecodeFields(row.Job)
		if err == nil {
			requests[i], err = fields.Request(Request{})
		}
		r := &requests[i]
		if err = cmp.Or(row.Refusal, err, r.Validate()); err == nil {
			if r.After > 0 && r.Group == "" {
				r.At, r.After = row.At.Std().Add(r.After+time.Millisecond), 0
			}
			inserts[i] = r.insert(context.Background(), "", false)
			continue
		}
		failed := job.Job{Stored: store.Job{ID: job.NewID()}, Lane: job.Corrupt}
		cause := "this row of the table for pushes is no job; insert it again, corrected: " + err.Error()
		if failed.Stored.Payload = row.Job; row.Refusal != nil || len(row.Job) > MaxPayload || !utf8.Valid(row.Job) || !json.Valid(row.Job) {
			const most = 256 << 10                                                             // which fits however it is escaped
			failed.Stored.Payload, _ = json.Marshal(string(row.Job[:min(len(row.Job), most)])) // a string always encodes
			if len(row.Job) > most {
				cause += "; only its first 256 KiB are kept"
			}
		}
		failed.Fail(row.At, cause)
		*r, inserts[i] = Request{}, failed.Insert(store.Failed, store.When{})
	}
	return debounced(requests, inserts)
}
