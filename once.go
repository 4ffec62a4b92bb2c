package errand

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// ErrKeyReused is returned, wrapped, when an idempotency key comes again with other jobs.
var ErrKeyReused = errors.New("the idempotency key has been used for something else")

// Once returns a pusher for one push, emit or change of a timer, that may be sent any number of times. For
// 24 hours, another with the same key does nothing, also after its jobs have finished. Its receipts have
// the first one's IDs, and say Duplicate.
func (c *Client) Once(key string) Pusher { return once{c, key} }

type once struct {
	*Client
	key string
}

func (o once) Push(ctx context.Context, requests ...Request) ([]Receipt, error) {
	return push(ctx, o, requests, (*Request).Validate)
}

// memo is what is remembered of a change, in a row that holds its key.
type memo struct {
	Digest  []byte   `json:"digest"`
	IDs     []string `json:"ids"`
	Evicted bool     `json:"evicted,omitempty"`
}

func newMemo(change store.Change, outcome store.Outcome) (m memo) {
	digest := sha256.New()
	_, _ = fmt.Fprintf(digest, "%q", change.Evicts) // it never fails
	for _, in := range change.Inserts {
		_, _ = fmt.Fprintf(digest, "%q %q %d:%s", in.Lane, in.Key, len(in.Payload), in.Payload)
		m.IDs = append(m.IDs, cmp.Or(outcome.Holders[in.ID], in.ID))
	}
	m.Digest, m.Evicted = digest.Sum(nil), len(change.Evicts) > 0 && slices.Contains(outcome.Evicted, change.Evicts[0])
	return m
}

// apply first inserts the row, and then gives it the key in the same step as the change. Unlike an
// insert, that is stale if the key is held.
func (o once) apply(ctx context.Context, change store.Change) (store.Outcome, error) {
	if err := checkName("idempotency key", o.key); err != nil {
		return store.Outcome{}, err
	}
	row := store.Job{ID: job.NewID(), State: store.Done, Lane: job.Ledgers}
	_, err := o.plain.Apply(ctx, store.Change{Inserts: []store.Insert{{ID: row.ID, State: row.State, Lane: row.Lane, Due: store.After(5 * time.Minute)}}})
	if err != nil {
		return store.Outcome{}, err
	}
	m, take := newMemo(change, store.Outcome{}), row.Move(store.Done, store.After(24*time.Hour))
	take.Key = "\x00once\x00" + o.key
	take.Meta, _ = json.Marshal(m) // these types always encode
	outcome, err := o.keyed.Apply(ctx, store.Change{Edits: []store.Edit{take}, Evicts: change.Evicts, Inserts: change.Inserts})
	if err != nil {
		return outcome, err
	} else if outcome.Stale {
		return o.recall(ctx, take.Key, change, m)
	}
	if outcome.Holders != nil || outcome.Evicted != nil {
		row = take.Result()
		amend := row.Renew(take.Due)
		amend.Meta, _ = json.Marshal(newMemo(change, outcome))
		_, _ = o.plain.Apply(ctx, store.Change{Edits: []store.Edit{amend}}) // only a repeat's receipts depend on it
	}
	return outcome, nil
}

func (o once) recall(ctx context.Context, key string, change store.Change, m memo) (outcome store.Outcome, err error) {
	var first memo
	rows, err := o.store.Find(ctx, store.Lookup{Keys: []string{key}})
	if len(rows) == 0 || err != nil {
		return store.Outcome{Stale: true}, err
	} else if json.Unmarshal(rows[0].Meta, &first) != nil || !bytes.Equal(first.Digest, m.Digest) {
		return outcome, ErrKeyReused
	}
	outcome.Holders = map[string]string{}
	for i, in := range change.Inserts {
		outcome.Holders[in.ID] = first.IDs[i]
	}
	if first.Evicted {
		outcome.Evicted = change.Evicts
	}
	return outcome, nil
}
