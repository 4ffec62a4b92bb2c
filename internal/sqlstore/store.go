package sqlstore

import (
	"context"
	"strings"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// Store implements [store.Store] on a pool and a dialect.
type Store struct {
	pool     Pool
	dialect  Dialect
	watchers wake.Hub
}

// New returns a store on pool. Call [Store.Prepare] before use.
func New(pool Pool, dialect Dialect) *Store { return &Store{pool: pool, dialect: dialect} }

// Tables returns the replacer that puts a namespace's table names into a statement.
func Tables(namespace string) *strings.Replacer {
	return strings.NewReplacer("{jobs}", namespace+"_jobs", "{records}", namespace+"_records", "{schema}", namespace+"_schema")
}

// Claim implements [store.Store].
func (s *Store) Claim(ctx context.Context, claim store.Claim) ([]store.Job, error) {
	var jobs []store.Job
	err := s.pool.Write(ctx, 0, func(conn Conn) (err error) {
		jobs, err = batch.Claim(claim, func(scan store.Scan) ([]store.Job, error) {
			return s.dialect.Take(ctx, conn, scan, store.After(claim.Lease))
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return jobs, nil
}

// Watch implements [store.Store]. This store's own changes are heard at once.
func (s *Store) Watch(ctx context.Context, wake func()) {
	defer s.watchers.Add(wake)()
	s.pool.Watch(ctx, wake)
}

// Close implements [store.Store].
func (s *Store) Close() error { return s.pool.Close() }
