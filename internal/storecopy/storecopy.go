// Package storecopy copies the jobs and records of one store into another.
package storecopy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/errand/errand/internal/commit"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// Copy is one run. It leaves From as it is.
//
// Jobs keep their IDs, and a store skips an ID that it has, so a run can be repeated. That would
// bring back jobs which have finished in To meanwhile, so a marker in To notes how many had finished
// when the first run began, and a later run insists on the same number.
type Copy struct {
	From, To store.Store `json:"-"`
	// Source names From, so that copies from different stores into one are told apart.
	Source   string                `json:"-"`
	Progress func(done, total int) `json:"-"`

	Jobs int `json:"jobs"`
	// KeyHeld counts the jobs that were left out because a job in To has their key.
	KeyHeld int `json:"key_held"`
}

const markerPrefix = "copy/"

// Run does the copy.
func (c *Copy) Run(ctx context.Context) error {
	if err := errors.Join(stopped(ctx, c.From, "source"), stopped(ctx, c.To, "target")); err != nil {
		return err
	}
	marker, err := c.mark(ctx)
	if err != nil {
		return err
	}
	survey, err := c.From.Lanes(ctx, store.LaneQuery{States: store.States(), Count: true})
	if err != nil {
		return err
	}
	total := 0
	for _, lane := range survey.Lanes {
		total += lane.Total
	}
	for _, lane := range survey.Lanes {
		if err := c.copyLane(ctx, lane, total); err != nil {
			return err
		}
	}
	if marker.Rev > 1 {
		return nil
	}
	return c.copyRecords(ctx, marker)
}

func stopped(ctx context.Context, st store.Store, role string) error {
	records, err := st.Records(ctx, job.WorkerPrefix)
	for _, record := range records {
		if w, live := job.LiveWorker(record); live {
			return fmt.Errorf("the %s has a live worker (process %d on %s); stop it first, or wait %s if it was killed", role, w.PID, w.Host, w.Lease)
		}
	}
	return err
}

func finished(records []store.Record) (n int64) {
	for _, record := range records {
		if strings.HasPrefix(record.Name, job.DonePrefix) {
			n += record.Rev
		}
	}
	return n
}

// mark returns the marker, whose revision is 1 until the records have been copied.
func (c *Copy) mark(ctx context.Context) (store.Record, error) {
	name := fmt.Sprintf("%s%x", markerPrefix, sha256.Sum256([]byte(c.Source)))
	records, err := c.To.Records(ctx, "")
	if err != nil {
		return store.Record{}, err
	}
	count := strconv.AppendInt(nil, finished(records), 10)
	for _, marker := range records {
		if marker.Name == name && string(marker.Value) != string(count) {
			return marker, errors.New("jobs have finished in the target since it was first copied into, and copying again would run them twice; copy into an empty store or namespace")
		} else if marker.Name == name {
			return marker, nil
		}
	}
	if _, err = commit.One(ctx, c.To, store.Change{Writes: []store.Write{{Name: name, Value: count, Guarded: true}}}); err != nil {
		return store.Record{}, err
	}
	// Two addresses can lead to one store, and only the store itself can tell.
	if twin, err := c.From.Records(ctx, name); err != nil || len(twin) > 0 {
		_, undoErr := commit.One(ctx, c.To, store.Change{Writes: []store.Write{{Name: name, Guarded: true, Rev: 1, Delete: true}}})
		return store.Record{}, errors.Join(cmp.Or(err, errors.New("the source and the target are the same store")), undoErr)
	}
	return store.Record{Name: name, Value: count, Rev: 1}, nil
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

// copyRecords adds to counters, so it happens once, in one step with the marker's change.
func (c *Copy) copyRecords(ctx context.Context, marker store.Record) error {
	records, err := c.From.Records(ctx, "")
	if err != nil {
		return err
	}
	before, _ := strconv.ParseInt(string(marker.Value), 10, 64) // mark has checked it
	writes := []store.Write{{Name: marker.Name, Value: strconv.AppendInt(nil, before+finished(records), 10), Guarded: true, Rev: 1}}
	for _, record := range records {
		if !strings.HasPrefix(record.Name, job.WorkerPrefix) && !strings.HasPrefix(record.Name, markerPrefix) {
			writes = append(writes, store.Write{Name: record.Name, Value: record.Value, Step: record.Rev})
		}
	}
	_, err = commit.One(ctx, c.To, store.Change{Writes: writes})
	return err
}
