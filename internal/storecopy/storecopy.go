// Package storecopy copies the jobs and records of one store into another.
package storecopy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/commit"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// Copy is one run. It leaves From as it is.
//
// Jobs keep their IDs, and a store skips an ID that it has, so an interrupted run can be repeated.
// That is safe only while neither store has been used since, which a marker in To lets it check.
type Copy struct {
	From, To store.Store           `json:"-"`
	Progress func(done, total int) `json:"-"`

	Jobs int `json:"jobs"`
	// KeyHeld counts the jobs that were left out because a job in To has their key.
	KeyHeld int `json:"key_held"`
}

const markerName = "copy"

// marker's record has revision 1 until the copy is complete.
type marker struct {
	Run      string `json:"run"`
	Source   string `json:"source"`   // a digest of what From held
	Finished int64  `json:"finished"` // how many jobs had finished in To

	rev int64
}

func (m marker) write() store.Write {
	value, _ := json.Marshal(m) // these types always encode
	return store.Write{Name: markerName, Value: value, Guarded: true, Rev: m.rev}
}

// contents is a store without its jobs' details.
type contents struct {
	lanes    []store.Lane
	records  []store.Record // those that are copied
	marker   marker
	jobs     int
	finished int64
}

// Run does the copy.
func (c *Copy) Run(ctx context.Context) error {
	from, fromErr := read(ctx, c.From, "source")
	to, toErr := read(ctx, c.To, "target")
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	m, err := c.mark(ctx, from, to)
	if err != nil || m.rev > 1 {
		c.Jobs = from.jobs
		return err
	}
	for _, lane := range from.lanes {
		if err := c.copyLane(ctx, lane, from.jobs); err != nil {
			return err
		}
	}
	// Counters are added to, so the records go once, in one step with the marker's change.
	m.Finished += from.finished
	writes := []store.Write{m.write()}
	for _, record := range from.records {
		writes = append(writes, store.Write{Name: record.Name, Value: record.Value, Step: record.Rev})
	}
	_, err = commit.One(ctx, c.To, store.Change{Writes: writes})
	return err
}

func read(ctx context.Context, st store.Store, role string) (c contents, err error) {
	if err := errand.New(st).TakeIn(ctx); err != nil {
		return c, err
	}
	records, err := st.Records(ctx, "")
	if err != nil {
		return c, err
	}
	for _, record := range records {
		switch w, live := job.LiveWorker(record); {
		case record.Name == markerName:
			c.marker.rev, _ = record.Rev, json.Unmarshal(record.Value, &c.marker)
		case !strings.HasPrefix(record.Name, job.WorkerPrefix):
			c.records = append(c.records, store.Record{Name: record.Name, Value: record.Value, Rev: record.Rev})
		case live:
			return c, fmt.Errorf("the %s has a live worker (process %d on %s); stop it first, or wait %s if it was killed", role, w.PID, w.Host, w.Lease)
		}
		if strings.HasPrefix(record.Name, job.DonePrefix) {
			c.finished += record.Rev
		}
	}
	survey, err := st.Lanes(ctx, store.LaneQuery{States: store.States(), Count: true})
	for _, lane := range survey.Lanes {
		lane.Due = 0 // which changes by itself
		c.lanes, c.jobs = append(c.lanes, lane), c.jobs+lane.Total
	}
	return c, err
}

// mark returns the target's marker, which it first writes if there is none.
func (c *Copy) mark(ctx context.Context, from, to contents) (marker, error) {
	const advice = "; copy into an empty store or namespace"
	m := marker{Run: rand.Text(), Source: fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, from.lanes, from.records))), Finished: to.finished}
	switch earlier := to.marker; {
	case earlier.rev == 0 && to.jobs > 0:
		return m, errors.New("the target has jobs of its own, or is the same store as the source" + advice)
	case earlier.rev > 0 && earlier.Finished != m.Finished:
		return m, errors.New("jobs have finished in the target since it was copied into, and copying again would run them twice" + advice)
	case earlier.rev > 0 && earlier.Source != m.Source:
		return m, errors.New("the target has a copy of another store, or of this one before it was used again" + advice)
	case earlier.rev > 0:
		return earlier, nil
	}
	if _, err := commit.One(ctx, c.To, store.Change{Writes: []store.Write{m.write()}}); err != nil {
		return m, err
	}
	// Two addresses can lead to one store, and only the store itself can tell.
	m.rev = 1
	if again, err := read(ctx, c.From, "source"); err != nil || again.marker.Run == m.Run {
		_, undoErr := commit.One(ctx, c.To, store.Change{Writes: []store.Write{{Name: markerName, Guarded: true, Rev: 1, Delete: true}}})
		return m, errors.Join(cmp.Or(err, errors.New("the source and the target are the same store")), undoErr)
	}
	return m, nil
}

func (c *Copy) copyLane(ctx context.Context, lane store.Lane, total int) error {
	scan := store.Scan{Range: store.Range{State: lane.State, Lanes: []string{lane.Name}, After: store.Start}, Limit: 1000, MaxBytes: 4 << 20}
	for {
		jobs, err := c.From.Scan(ctx, scan)
		if err != nil || len(jobs) == 0 {
			return err
		}
		inserts := make([]store.Insert, len(jobs))
		for i, j := range jobs {
			inserts[i] = store.Insert{ID: j.ID, State: j.State, Lane: j.Lane, Due: store.At(j.Due), Key: j.Key, Meta: j.Meta, Payload: j.Payload}
			if j.State == store.Running { // its worker is gone
				inserts[i].State = store.Waiting
			}
		}
		outcome, err := commit.One(ctx, c.To, store.Change{Inserts: inserts})
		if err != nil {
			return err
		}
		c.Jobs, c.KeyHeld = c.Jobs+len(jobs)-len(outcome.Holders), c.KeyHeld+len(outcome.Holders)
		c.Progress(c.Jobs+c.KeyHeld, total)
		scan.After = jobs[len(jobs)-1].Position()
	}
}
