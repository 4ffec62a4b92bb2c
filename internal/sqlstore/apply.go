package sqlstore

import (
	"context"
	"errors"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/store"
)

// Apply implements [store.Store].
func (s *Store) Apply(ctx context.Context, changes []store.Change) ([]store.Outcome, error) {
	pushed := batch.Pushed(changes)
	plan, err := s.apply(ctx, changes, func(work func(Conn) error) error { return s.pool.Write(ctx, pushed, work) })
	if err != nil {
		return nil, err
	}
	if plan.Wakes() {
		s.watchers.Send()
	}
	return plan.Outcomes, nil
}

// Within returns an Applier that writes inside the transaction that conn belongs to.
func (s *Store) Within(conn Conn) store.Applier { return joined{s, conn} }

type joined struct {
	store *Store
	conn  Conn
}

func (j joined) Apply(ctx context.Context, changes []store.Change) ([]store.Outcome, error) {
	plan, err := j.store.apply(ctx, changes, func(work func(Conn) error) error { return Savepoint(ctx, j.conn, work) })
	if err != nil {
		return nil, err
	}
	return plan.Outcomes, nil
}

// maxConflicts bounds the tries of one call. Each conflict needs another writer to get between a
// check and its write, so only a store that was altered by hand comes near it.
const maxConflicts = 100

// apply first assumes that every guard holds, which is nearly always so and costs no read. Each
// statement repeats its guard, so a wrong guess shows as too few affected rows. Then the
// transaction is rolled back, and the next one reads first and leaves out the stale changes.
func (s *Store) apply(ctx context.Context, changes []store.Change, atomically func(func(Conn) error) error) (*batch.Plan, error) {
	for conflicts := 0; ; conflicts++ {
		var plan *batch.Plan
		err := atomically(func(conn Conn) error {
			plan = batch.New(changes)
			if conflicts > 0 || plan.TakesKeys {
				if err := s.check(ctx, conn, plan); err != nil {
					return err
				}
			}
			if err := s.edit(ctx, conn, plan); err != nil {
				return err
			}
			if err := s.insert(ctx, conn, plan); err != nil {
				return err
			}
			// Counters are contended, so their locks are taken last.
			return s.write(ctx, conn, plan.Writes())
		})
		if !errors.Is(err, ErrConflict) || conflicts == maxConflicts {
			return plan, err
		}
	}
}

// expect turns a statement's result into a conflict unless it affected n rows.
func expect(n, affected int, err error) error {
	if err == nil && affected != n {
		return ErrConflict
	}
	return err
}

func (s *Store) edit(ctx context.Context, conn Conn, plan *batch.Plan) error {
	deletes := map[int64][]any{} // by revision, which most jobs of a batch share
	var updates []*store.Edit
	for e := range plan.Edits {
		if e.Op == store.Delete {
			deletes[e.Job.Rev] = append(deletes[e.Job.Rev], e.Job.ID)
		} else {
			updates = append(updates, e)
		}
	}
	for rev, ids := range deletes {
		deleted := 0
		for _, in := range s.dialect.In("id", ids) {
			n, err := conn.Exec(ctx, SQL("DELETE FROM {jobs} WHERE "+in.SQL+" AND rev = ?", append(in.Args, rev)...))
			if err != nil {
				return err
			}
			deleted += n
		}
		if deleted != len(ids) {
			return ErrConflict
		}
	}
	if len(updates) == 0 {
		return nil
	}
	n, err := s.dialect.Update(ctx, conn, updates)
	return expect(len(updates), n, err)
}

func (s *Store) insert(ctx context.Context, conn Conn, plan *batch.Plan) error {
	var inserts []*store.Insert
	for _, in := range plan.Inserts {
		inserts = append(inserts, in)
	}
	if len(inserts) == 0 {
		return nil
	}
	if n, err := s.dialect.Insert(ctx, conn, inserts); err != nil || n == len(inserts) {
		return err
	}
	var lookup store.Lookup
	for _, in := range inserts {
		lookup.IDs = append(lookup.IDs, in.ID)
		if in.Key != "" {
			lookup.Keys = append(lookup.Keys, in.Key)
		}
	}
	found, err := s.find(ctx, conn, lookup)
	if err != nil {
		return err
	}
	for i, in := range plan.Inserts {
		if _, exists := found.jobs[in.ID]; exists {
			continue
		}
		if in.Key == "" || !found.KeyHeld(in.Key) {
			return ErrConflict // what made it skip the job has gone since
		}
		plan.Held(i, in.ID, found.holders[in.Key])
	}
	return nil
}

func (s *Store) write(ctx context.Context, conn Conn, writes []batch.Write) error {
	if len(writes) == 0 {
		return nil
	}
	now, err := s.dialect.Now(ctx, conn)
	if err != nil {
		return err
	}
	const insert = `INSERT INTO {records} (name, value, rev, written) VALUES (?, ?, ?, ?) `
	for _, w := range writes {
		var statement Statement
		switch name := []byte(w.Name); {
		case !w.Guarded:
			statement = SQL(insert+s.dialect.PutRecord(), name, w.Value, w.Times, int64(now))
		case w.Delete:
			statement = SQL(`DELETE FROM {records} WHERE name = ? AND rev = ?`, name, w.Rev)
		case w.Rev == 0:
			statement = SQL(insert+s.dialect.KeepRecord(), name, w.Value, 1, int64(now))
		default:
			statement = SQL(`UPDATE {records} SET value = ?, rev = rev + 1, written = ? WHERE name = ? AND rev = ?`,
				w.Value, int64(now), name, w.Rev)
		}
		n, err := conn.Exec(ctx, statement)
		if w.Guarded {
			err = expect(1, n, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
