//go:build unix

package soak_test

import (
	"context"
	"slices"
	"time"

	"github.com/errand/errand/store"
)

// The flaws that are put into workers on purpose, to show that the judge can fail.
const (
	noFencing   = "no-fencing"
	noRenewal   = "no-renewal"
	noAtomicity = "no-atomicity"
)

type flawed struct {
	store.Store
	flaw string
}

func withFlaw(st store.Store, flaw string) store.Store {
	if flaw == "" {
		return st
	}
	return flawed{st, flaw}
}

func (s flawed) Apply(ctx context.Context, given []store.Change) ([]store.Outcome, error) {
	changes, later := slices.Clone(given), store.Change{}
	for i := range changes {
		change := &changes[i]
		change.Edits = slices.Clone(change.Edits)
		switch s.flaw {
		case noRenewal:
			change.Edits = slices.DeleteFunc(change.Edits, func(e store.Edit) bool { return e.Op == store.Renew })
		case noFencing: // each edit is made to fit the job as it is now
			for k, e := range change.Edits {
				if now, _ := s.Find(ctx, store.Lookup{IDs: []string{e.Job.ID}}); len(now) == 1 && now[0].State == store.Running {
					change.Edits[k].Job = &now[0]
				}
			}
		case noAtomicity: // the counters follow in a step of their own
			if len(change.Edits) > 0 && !slices.ContainsFunc(change.Writes, func(w store.Write) bool { return w.Guarded }) {
				later.Writes, change.Writes = append(later.Writes, change.Writes...), nil
			}
		}
	}
	outcomes, err := s.Store.Apply(ctx, changes)
	if err == nil && later.Writes != nil {
		time.Sleep(faultEvery / 2)
		_, err = s.Store.Apply(ctx, []store.Change{later})
	}
	return outcomes, err
}
