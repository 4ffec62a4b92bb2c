package postgres

import (
	"context"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/internal/sqlstore"
	"github.com/errand/errand/store"
)

// claimOne locks the front of a lane, cuts it to the byte limit, and updates the rows where they lie.
// A row that another claim has changed since the statement began has moved, and is passed over.
const claimOne = `
	WITH locked AS (
		SELECT ctid, due, id, COALESCE(length(payload), 0) AS size FROM {jobs}
		WHERE state = ? AND lane = ? AND (due, id) > (?, ?) AND due <= (SELECT ` + clock + `)
		ORDER BY due, id LIMIT ? FOR UPDATE SKIP LOCKED
	), front AS (
		SELECT ctid, due, sum(size) OVER (ORDER BY due, id ROWS UNBOUNDED PRECEDING) - size AS before FROM locked
	)
	UPDATE {jobs} j SET state = 1, rev = rev + 1, claims = claims + 1, due = (SELECT ` + clockUp + ` + ?)
	FROM front WHERE j.ctid = front.ctid AND before < ?
	RETURNING front.due, id, NULL, rev - 1, claims - 1, job_key, meta, payload`

// Claim implements [store.Store]. The usual claim, from a single lane, takes one round trip.
func (s *Store) Claim(ctx context.Context, claim store.Claim) (jobs []store.Job, err error) {
	if len(claim.Picks) != 1 || len(claim.Picks[0].Ranges) != 1 || len(claim.Picks[0].Ranges[0].Lanes) != 1 {
		return s.core.Claim(ctx, claim)
	}
	from, limit := claim.Picks[0].Ranges[0], claim.Picks[0].Limit
	statement := sqlstore.SQL(claimOne, int64(from.State), []byte(from.Lanes[0]), int64(from.After.Due), from.After.ID, limit,
		store.After(claim.Lease).Millis, claim.MaxBytes)
	s.pool.poller.Active()
	err = s.pool.Read(ctx, func(ctx context.Context, conn sqlstore.Conn) (err error) {
		jobs, err = sqlstore.ReadPage(ctx, conn, statement, store.Scan{Limit: limit})
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range jobs {
		jobs[i].Lane = from.Lanes[0]
		batch.Claimed(&jobs[i])
	}
	return batch.Page(jobs, store.Scan{Limit: limit}), nil
}
