package sqlstore

import (
	"context"
	"errors"
	"slices"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/store"
)

// Apply implements [store.Store].
func (s *Store) Apply(ctx context.Context, changes []store.Change) ([]store.Outcome, error) {
	pushed := batch.Pushed(changes)
	atomically := func(work Work) error { return s.pool.Write(ctx, pushed, work) }
	var plan *batch.Plan
	var err error
	if s.receipts != nil {
		plan, err = s.applyOnce(ctx, changes, atomically)
	} else {
		plan, err = s.applyPlain(ctx, changes, atomically)
	}
	if err != nil {
		return nil, err
	}
	if plan.Wakes() {
		s.watchers.Send()
		s.pool.Announce()
	}
	return plan.Outcomes, nil
}

// Within returns an Applier that writes inside the transaction that conn belongs to.
func (s *Store) Within(conn Conn) store.Applier { return joined{s, callers{conn}} }

// callers is a transaction that belongs to the caller, and may stay open for long.
type callers struct{ Conn }

type joined struct {
	store *Store
	conn  Conn
}

func (j joined) Apply(ctx context.Context, changes []store.Change) ([]store.Outcome, error) {
	plan, err := j.store.applyPlain(ctx, changes, func(work Work) error { return Savepoint(ctx, j.conn, work) })
	if err != nil {
		return nil, err
	}
	return plan.Outcomes, nil
}

func (s *Store) applyPlain(ctx context.Context, changes []store.Change, atomically func(Work) error) (plan *batch.Plan, err error) {
	err = untilNoConflict(atomically, func(ctx context.Context, conn Conn, again bool) error {
		plan = batch.New(changes)
		return s.carryOut(ctx, conn, plan, again, func() error { return nil })
	})
	return plan, err
}

// maxConflicts bounds the tries of one call. Each conflict needs another writer to get between a
// check and its write, so only a store that was altered by hand comes near it.
const maxConflicts = 100

// untilNoConflict runs a transaction until it gets through. again tells it that it has run before.
func untilNoConflict(atomically func(Work) error, work func(ctx context.Context, conn Conn, again bool) error) error {
	for runs := 0; ; {
		err := atomically(func(ctx context.Context, conn Conn) error {
			runs++
			return work(ctx, conn, runs > 1)
		})
		if !errors.Is(err, ErrConflict) || runs > maxConflicts {
			return err
		}
	}
}

// carryOut at first assumes that every guard holds, which is nearly always so and costs no read.
// Each statement repeats its guard, so a wrong guess shows as too few affected rows. Then the
// transaction is rolled back, and the next one is careful: it reads first, and leaves out the stale
// changes. decided is called when the outcomes are known.
func (s *Store) carryOut(ctx context.Context, conn Conn, plan *batch.Plan, careful bool, decided func() error) error {
	if careful || plan.TakesKeys {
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
	if err := decided(); err != nil {
		return err
	}
	return s.write(ctx, conn, plan.Writes()) // counters are contended, so their locks are taken last
}

// expect turns a statement's result into a conflict unless it affected n rows.
func expect(n, affected int, err error) error {
	if err == nil && affected != n {
		return ErrConflict
	}
	return err
}

// execIn completes a statement with the condition that id is one of ids, and runs it.
func execIn(ctx context.Context, conn Conn, in lister, start Statement, ids []string) (int, error) {
	return ExecAll(ctx, conn, slices.Values(in.In("id", ids)), func(where Statement) Statement {
		return SQL(start.SQL+where.SQL, slices.Concat(start.Args, where.Args)...)
	})
}

func (s *Store) edit(ctx context.Context, conn Conn, plan *batch.Plan) error {
	deletes := map[int64][]string{} // by revision, which most jobs of a batch share
	var updates []*store.Edit
	for e := range plan.Edits {
		if e.Op == store.Delete {
			deletes[e.Job.Rev] = append(deletes[e.Job.Rev], e.Job.ID)
		} else {
			updates = append(updates, e)
		}
	}
	for rev, ids := range deletes {
		n, err := execIn(ctx, conn, s.dialect, SQL("DELETE FROM {jobs} WHERE rev = ? AND ", rev), ids)
		if err := expect(len(ids), n, err); err != nil {
			return err
		}
	}
	if len(updates) == 0 {
		return nil
	}
	n, err := s.dialect.Update(ctx, conn, updates)
	return expect(len(updates), n, err)
}

// insert leaves it to the engine to skip jobs whose key is held, except in a caller's transaction.
// There it looks first, because MySQL keeps locks on a duplicate, and around it, until the end.
func (s *Store) insert(ctx context.Context, conn Conn, plan *batch.Plan) error {
	var held snapshot
	if _, ok := conn.(callers); ok {
		var err error
		if held, err = find(ctx, conn, s.dialect, store.Lookup{Keys: plan.Keys()}, ""); err != nil {
			return err
		}
	}
	var inserts []*store.Insert
	for i, in := range plan.Inserts {
		if holder := held.holders[in.Key]; holder == "" {
			inserts = append(inserts, in)
		} else if holder != in.ID {
			plan.Held(i, in.ID, holder)
		}
	}
	if len(inserts) == 0 {
		return nil
	}
	if n, err := s.dialect.Insert(ctx, conn, inserts); err != nil || n == len(inserts) {
		return err
	}
	lookup := store.Lookup{Keys: plan.Keys()}
	for _, in := range inserts {
		lookup.IDs = append(lookup.IDs, in.ID)
	}
	found, err := find(ctx, conn, s.dialect, lookup, s.syntax.Latest)
	if err != nil {
		return err
	}
	for i, in := range plan.Inserts {
		if _, exists := found.jobs[in.ID]; exists || held.KeyHeld(in.Key) {
			continue
		}
		if in.Key == "" || !found.KeyHeld(in.Key) {
			return ErrConflict // what made it skip the job has gone since
		}
		plan.Held(i, in.ID, found.holders[in.Key])
	}
	return nil
}

func (s *Store) write(ctx context.Context, conn Conn, writes []store.Write) error {
	const insert = `INSERT INTO {records} (name, value, rev, written) VALUES `
	row := `(?, ?, ?, ` + s.syntax.Now + `)`
	var puts []any
	for _, w := range writes {
		var statement Statement
		switch name := []byte(w.Name); {
		case !w.Guarded:
			puts = append(puts, name, w.Value, w.Step)
			continue
		case w.Delete:
			statement = SQL(`DELETE FROM {records} WHERE name = ? AND rev = ?`, name, w.Rev)
		case w.Rev == 0:
			statement = SQL(insert+row+s.syntax.KeepRecord, name, w.Value, w.Step)
		default:
			statement = SQL(`UPDATE {records} SET value = ?, rev = rev + ?, written = `+s.syntax.Now+` WHERE name = ? AND rev = ?`,
				w.Value, w.Step, name, w.Rev)
		}
		n, err := conn.Exec(ctx, statement)
		if err := expect(1, n, err); err != nil {
			return err
		}
	}
	for args := range slices.Chunk(puts, 3*32) {
		if _, err := conn.Exec(ctx, SQL(insert+Repeat(row, ", ", len(args)/3)+s.syntax.PutRecord, args...)); err != nil {
			return err
		}
	}
	return nil
}
