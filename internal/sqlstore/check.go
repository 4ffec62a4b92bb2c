package sqlstore

import (
	"context"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/store"
)

// check reads what the guards of a plan refer to, and marks the stale changes.
func (s *Store) check(ctx context.Context, conn Conn, plan *batch.Plan) error {
	var lookup store.Lookup
	for e := range plan.Edits {
		lookup.IDs = append(lookup.IDs, e.Job.ID)
		if e.TakesKey() {
			lookup.Keys = append(lookup.Keys, e.Key)
		}
	}
	found, err := find(ctx, conn, s.dialect, lookup, "")
	if err != nil {
		return err
	}
	var names []string
	for _, w := range plan.Writes() {
		if w.Guarded {
			names = append(names, w.Name)
		}
	}
	found.records = map[string]int64{}
	for _, in := range s.dialect.In("name", names) {
		err := conn.Query(ctx, SQL("SELECT name, rev FROM {records} WHERE "+in.SQL, in.Args...), func(row Row) error {
			var name []byte
			var rev int64
			err := row.Scan(&name, &rev)
			found.records[string(name)] = rev
			return err
		})
		if err != nil {
			return err
		}
	}
	plan.Check(found)
	return nil
}

func (s snapshot) HasJob(id string, rev int64) bool {
	job, exists := s.jobs[id]
	return exists && job.Rev == rev
}

func (s snapshot) KeyHeld(key string) bool { return s.holders[key] != "" }

func (s snapshot) HasRecord(name string, rev int64) bool { return s.records[name] == rev }
