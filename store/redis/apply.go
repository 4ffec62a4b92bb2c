package redis

import (
	"context"
	"slices"

	"github.com/errand/errand/internal/batch"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/remote"
	"github.com/errand/errand/store"
)

// Apply implements [store.Store]. Each round that fails leaves out a change, or names one more lane.
func (s *Store) Apply(ctx context.Context, changes []store.Change) ([]store.Outcome, error) {
	s.poller.Active()
	plan, pushed := batch.New(changes), batch.Pushed(changes)
	if done, err := s.push(ctx, plan, pushed); done || err != nil {
		return plan.Outcomes, err
	}
	var evictFrom []laneID
	if recent := s.evictedFrom.Load(); recent != nil {
		evictFrom = slices.Clip(*recent)
	}
	for {
		r := &request{store: s, keys: s.keys("receipt:"+job.NewID(), "keys", "records", "names")}
		r.add(remote.ReceiptLife.Milliseconds(), pushed > 0)
		writes := plan.Writes()
		r.guards(plan, writes)
		evicts := plan.Evicts()
		if r.section("l", evicts); len(evicts) > 0 {
			for _, lane := range evictFrom {
				r.lane(lane.state, lane.name)
			}
		}
		r.edits(plan)
		r.writes(writes)
		r.section("evict", evicts)
		r.inserts(plan)
		answer, err := s.run(ctx, applyScript, pushed, r.keys, r.args).StringSlice()
		if err != nil {
			return nil, err
		}
		if answer[0] == "done" {
			noteHolders(plan, answer[1:])
			return plan.Outcomes, nil
		}
		failed := failedGuards{}
		for _, guard := range answer[1:] {
			if failed[guard] = true; guard[0] == 'l' {
				evictFrom = append(evictFrom, laneID{store.State(guard[1] - '0'), guard[2:]})
				s.evictedFrom.Store(new(evictFrom[max(len(evictFrom)-8, 0):]))
			}
		}
		plan.Check(failed)
	}
}

// push reports whether the plan was one for push.lua, and is done.
func (s *Store) push(ctx context.Context, plan *batch.Plan, pushed int) (bool, error) {
	const maxJobs = 3000 // as many as unpack can take
	inserts := plan.PlainPush()
	if len(inserts) == 0 || len(inserts) > maxJobs {
		return false, nil
	}
	first := inserts[0]
	args := append(make([]any, 0, 3+2*len(inserts)), remote.ReceiptLife.Milliseconds(), first.Due.Fixed, first.Due.Millis)
	for _, in := range inserts {
		if !samePlace(in, first) || len(in.Payload) > largePayload {
			return false, nil
		}
		body, _ := encodeBody(in)
		args = append(args, &in.ID, body)
	}
	keys := append(s.keys("jobs", "lanes", "receipt:"+job.NewID()), s.laneKey(laneID{first.State, first.Lane}.member()))
	return s.send(ctx, pushScript, pushed, keys, args).Bool()
}

func samePlace(a, b *store.Insert) bool {
	return a.State == b.State && a.Lane == b.Lane && a.Due == b.Due
}

// failedGuards are named as apply.lua names them.
type failedGuards map[string]bool

func (f failedGuards) HasJob(id string, rev int64) bool      { return !f["j"+encodeRev(rev)+id] }
func (f failedGuards) KeyHeld(key string) bool               { return f["k"+key] }
func (f failedGuards) HasRecord(name string, rev int64) bool { return !f["r"+encodeRev(rev)+name] }

func noteHolders(plan *batch.Plan, pairs []string) {
	if len(pairs) == 0 {
		return
	}
	holders, evicted := map[string]string{}, map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		if holders[pair[0]] = pair[1]; pair[0] == "" {
			evicted[pair[1]] = true
		}
	}
	plan.Evicted(func(key string) bool { return evicted[key] })
	for i, in := range plan.Inserts {
		if holder, skipped := holders[in.ID]; skipped {
			plan.Held(i, in.ID, holder)
		}
	}
}

func (r *request) guards(plan *batch.Plan, writes []store.Write) {
	byRev := map[int64][]string{}
	for e := range plan.Edits {
		byRev[e.Job.Rev] = append(byRev[e.Job.Rev], e.Job.ID)
		if e.TakesKey() {
			r.add("k", e.Key)
		}
	}
	for rev, ids := range byRev {
		r.add("j", encodeRev(rev))
		r.list(ids)
	}
	for _, w := range writes {
		if w.Guarded {
			r.add("r", encodeRev(w.Rev), w.Name)
		}
	}
}

// edits go by what the caller read of each job, which its guard has shown to be still true.
func (r *request) edits(plan *batch.Plan) {
	leaving := map[int][]string{}
	var deleted, freed, held, stamps []string
	var places []any
	for e := range plan.Edits {
		lane := r.lane(e.Job.State, e.Job.Lane)
		leaving[lane] = append(leaving[lane], e.Job.ID)
		if e.Job.Key != "" && (e.Op == store.Delete || e.Op == store.Move && e.Key != e.Job.Key) {
			freed = append(freed, e.Job.Key)
		}
		if e.TakesKey() {
			held = append(held, e.Key, e.Job.ID)
		}
		switch e.Op {
		case store.Delete:
			deleted = append(deleted, e.Job.ID)
			continue
		case store.Move:
			lane = r.lane(e.State, e.Lane)
		case store.Renew:
		}
		stamps, places = append(stamps, e.Job.ID, encodeStamp(e)), append(places, encodePlace(lane, e.Due))
	}
	for lane, ids := range leaving {
		r.add("leave", lane)
		r.list(ids)
	}
	r.section("delete", deleted)
	r.section("free", freed)
	r.section("hold", held)
	r.section("stamp", stamps)
	r.add(places...)
}

func (r *request) section(name string, values []string) {
	if len(values) > 0 {
		r.add(name)
		r.list(values)
	}
}

func (r *request) writes(writes []store.Write) {
	for _, w := range writes {
		if w.Delete {
			r.add("drop", w.Name)
		} else {
			r.add("put", w.Name, w.Step, w.Value)
		}
	}
}

func (r *request) inserts(plan *batch.Plan) {
	var ids []string
	var bodies, places, keys, larges []any
	var last *store.Insert
	extras := false
	for _, in := range plan.Inserts {
		body, large := encodeBody(in)
		if last != nil && samePlace(last, in) {
			places = append(places, places[len(places)-1])
		} else {
			places = append(places, encodePlace(r.lane(in.State, in.Lane), in.Due))
		}
		ids, bodies, keys, larges = append(ids, in.ID), append(bodies, body), append(keys, &in.Key), append(larges, large)
		last, extras = in, extras || in.Key != "" || large != nil
	}
	if r.section("insert", ids); len(ids) > 0 {
		if !extras {
			keys, larges = nil, nil
		}
		r.args = slices.Concat(r.args, []any{extras}, bodies, places, keys, larges)
	}
}
