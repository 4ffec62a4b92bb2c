package errand

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/errand/errand/internal/commit"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// Receipt tells what became of a pushed job.
type Receipt struct {
	ID string `json:"id"`
	// Duplicate says that nothing was added, because a waiting or running job of the task has the
	// same key. ID is that job's.
	Duplicate bool `json:"duplicate"`
}

// Pusher is where jobs are pushed: a [Client], or a transaction from [Client.Tx].
type Pusher interface {
	// Push stores all of the jobs or none, and returns a receipt for each.
	Push(ctx context.Context, requests ...Request) ([]Receipt, error)

	apply(context.Context, store.Change) (store.Outcome, error)
	records(ctx context.Context, prefix string) ([]store.Record, error)
	client() *Client
}

// Push stores all of the jobs or none, and returns a receipt for each.
func (c *Client) Push(ctx context.Context, requests ...Request) ([]Receipt, error) {
	return push(ctx, c, requests, (*Request).Validate)
}

func (c *Client) apply(ctx context.Context, change store.Change) (store.Outcome, error) {
	// A key may have to wait for somebody's open transaction, which other pushes should not.
	if len(change.Evicts) > 0 || slices.ContainsFunc(change.Inserts, func(in store.Insert) bool { return in.Key != "" }) {
		return c.keyed.Apply(ctx, change)
	}
	return c.plain.Apply(ctx, change)
}

func (c *Client) records(ctx context.Context, prefix string) ([]store.Record, error) {
	return c.store.Records(ctx, prefix)
}

func (c *Client) client() *Client { return c }

// traceOf returns the traceparent of a push.
func (c *Client) traceOf(ctx context.Context) string {
	if c == nil || c.trace == nil {
		return ""
	}
	return c.trace(ctx)
}

// Tx returns a pusher whose jobs commit or roll back with tx, and never start before the commit.
// tx must be on the store's database.
func (c *Client) Tx(tx *sql.Tx) Pusher {
	joiner, ok := c.store.(store.Joiner)
	switch {
	case !ok:
		return transaction{err: errors.New("this store cannot take part in a SQL transaction")}
	case tx == nil:
		return transaction{err: errors.New("the transaction is nil")}
	}
	return c.Within(joiner.Join(tx))
}

// Within is Tx for a transaction that is not of database/sql. The store makes tx from it, as
// JoinPgx does in package postgres.
func (c *Client) Within(tx store.Tx) Pusher { return transaction{store: tx, owner: c} }

type transaction struct {
	store store.Tx
	owner *Client
	err   error
}

func (t transaction) client() *Client { return t.owner }

func (t transaction) records(ctx context.Context, prefix string) ([]store.Record, error) {
	if t.err != nil {
		return nil, t.err
	}
	return t.store.Records(ctx, prefix)
}

func (t transaction) Push(ctx context.Context, requests ...Request) ([]Receipt, error) {
	return push(ctx, t, requests, (*Request).Validate)
}

func (t transaction) apply(ctx context.Context, change store.Change) (store.Outcome, error) {
	if t.err != nil {
		return store.Outcome{}, t.err
	}
	return commit.One(ctx, t.store, change)
}

func push(ctx context.Context, to Pusher, requests []Request, validate func(*Request) error) ([]Receipt, error) {
	if o, remembers := to.(once); len(requests) == 0 && remembers {
		_, err := applyFresh(ctx, o, store.Change{})
		return nil, err
	} else if len(requests) == 0 {
		return nil, nil
	}
	inserts, trace := make([]store.Insert, len(requests)), to.client().traceOf(ctx)
	for i := range requests {
		if err := validate(&requests[i]); err != nil {
			return nil, numbered(err, i, len(requests))
		}
		inserts[i] = requests[i].insert(ctx, trace, false)
	}
	outcome, err := applyFresh(ctx, to, debounced(requests, inserts))
	if err != nil {
		return nil, requests[0].refusal(err)
	}
	receipts := make([]Receipt, len(inserts))
	for i := range inserts {
		receipts[i].ID = inserts[i].ID
		if holder, held := outcome.Holders[inserts[i].ID]; held {
			receipts[i] = Receipt{ID: holder, Duplicate: true}
		}
	}
	return slices.DeleteFunc(receipts, func(r Receipt) bool { return r.ID == "" }), nil
}

// applyFresh sends a change again that has shared its commit with another change of the same timer.
func applyFresh(ctx context.Context, to Pusher, change store.Change) (store.Outcome, error) {
	for {
		if outcome, err := to.apply(ctx, change); err != nil || !outcome.Stale {
			return outcome, err
		}
	}
}

// debounced returns the change that inserts jobs. Each debounced one replaces the job that has its key.
// The notice that ends its longest wait has a key too, so that of the first push stays.
func debounced(requests []Request, inserts []store.Insert) store.Change {
	if !slices.ContainsFunc(requests, func(r Request) bool { return r.Debounce > 0 }) {
		return store.Change{Inserts: inserts}
	}
	var change store.Change
	last := map[string]string{}
	for i, in := range slices.Backward(inserts) {
		r := &requests[i]
		if id, replaced := last[in.Key]; replaced {
			inserts[i].ID = id
			continue
		}
		if change.Inserts = append(change.Inserts, in); r.Debounce > 0 {
			last[in.Key], change.Evicts = in.ID, append(change.Evicts, in.Key)
		}
		if r.MaxWait > 0 {
			deadline := job.Notice{Hasten: []byte(in.Key)}.Insert(store.After(r.MaxWait), nil)
			deadline.Key = job.DeadlineKey(in.Key)
			change.Inserts = append(change.Inserts, deadline)
		}
	}
	slices.Reverse(change.Inserts)
	return change
}

// numbered says which of several jobs err is about.
func numbered(err error, index, count int) error {
	if count == 1 {
		return err
	}
	return fmt.Errorf("job %d of %d: %w", index+1, count, err)
}
