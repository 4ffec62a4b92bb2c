package storetest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/errand/errand/store"
)

var (
	modelLanes   = []string{"a", "a\x00b", "b", "\xff"} // sorted
	modelKeys    = []string{"", "", "", "k", "K", "k\x00", "l"}
	modelRecords = []string{"r", "r/1", "r/2", "s"}
)

// trial runs random operations on a store and on the model, and compares every answer.
type trial struct {
	subject
	*rand.Rand
	model model
	ids   int
	seen  []store.Job // earlier versions of jobs, for edits that may be stale
}

func agreesWithTheModel(s subject, seed uint64) {
	t := &trial{subject: s, Rand: rand.New(rand.NewPCG(seed, 1))}
	operations := []func(){t.tryApply, t.tryApply, t.tryApply, t.tryClaim, t.tryScan, t.tryFind, t.tryLanes, t.tryRecords}
	for range 600 {
		pick(t, operations)()
	}
	var ids []string
	for n := range t.ids {
		ids = append(ids, id(n))
	}
	same(s, "all jobs", s.find(ids...), t.model.find(store.Lookup{IDs: ids, Payloads: true}))
}

func pick[T any](t *trial, from []T) T { return from[t.IntN(len(from))] }

// some returns at least one of the values, in their order.
func some[T any](t *trial, from []T) []T {
	for {
		if picked := slices.DeleteFunc(slices.Clone(from), func(T) bool { return t.IntN(2) == 0 }); len(picked) > 0 {
			return picked
		}
	}
}

func (t *trial) state() store.State {
	return pick(t, append([]store.State{store.Waiting, store.Waiting, store.Waiting}, allStates...))
}

func (t *trial) due() store.When {
	return store.At(pick(t, []store.Time{past, past, past, -past, future}) + store.Time(t.IntN(5)))
}

func (t *trial) bytes() []byte { return bytes.Repeat([]byte{byte(t.IntN(256))}, t.IntN(4)) }

// payload is now and then large, since stores may keep large ones apart.
func (t *trial) payload() []byte {
	if t.IntN(40) == 0 {
		return bytes.Repeat(t.bytes(), 9000)
	}
	return t.bytes()
}

func (t *trial) position() store.Position {
	if len(t.model.jobs) == 0 || t.IntN(3) > 0 {
		return store.Start
	}
	job := pick(t, t.model.jobs)
	return job.Position()
}

func (t *trial) randomEdit() store.Edit {
	job := pick(t, t.model.jobs)
	if t.seen = append(t.seen, job); t.IntN(5) == 0 {
		job = pick(t, t.seen)
	}
	edit := pick(t, []store.Edit{job.Delete(), job.Renew(t.due()), job.Move(t.state(), t.due())})
	edit.Meta = t.bytes()
	if edit.Op == store.Move && t.IntN(2) == 0 {
		edit.Lane, edit.Key = pick(t, modelLanes), pick(t, modelKeys)
	}
	return edit
}

func (t *trial) randomWrite() store.Write {
	w := store.Write{Name: pick(t, modelRecords), Value: t.bytes(), Step: t.Int64N(3), Guarded: t.IntN(2) == 0}
	if i := t.model.record(w.Name); w.Guarded && i >= 0 {
		w.Rev = t.model.records[i].Rev
	}
	if w.Guarded && t.IntN(5) == 0 {
		w.Rev = t.Int64N(3)
	}
	w.Delete = w.Rev > 0 && t.IntN(4) == 0
	return w
}

func (t *trial) randomInsert() store.Insert {
	t.ids++
	return store.Insert{
		ID: id(t.ids - 1), State: t.state(), Lane: pick(t, modelLanes), Due: t.due(),
		Key: pick(t, modelKeys), Meta: t.bytes(), Payload: t.payload(),
	}
}

func (t *trial) tryApply() {
	changes := make([]store.Change, t.IntN(5))
	for i := range changes {
		for range t.IntN(4) {
			switch c, kind := &changes[i], t.IntN(9); {
			case kind < 4 && len(t.model.jobs) > 0:
				c.Edits = append(c.Edits, t.randomEdit())
			case kind == 8:
				c.Evicts = append(c.Evicts, pick(t, modelKeys[3:]))
			case kind == 4 || kind == 5:
				c.Writes = append(c.Writes, t.randomWrite())
			default:
				c.Inserts = append(c.Inserts, t.randomInsert())
			}
		}
	}
	same(t.subject, fmt.Sprintf("outcomes of %+v", changes), t.apply(changes...), t.model.apply(changes))
}

func (t *trial) tryClaim() {
	claim := store.Claim{Lease: time.Hour, MaxBytes: pick(t, []int{1, 5, noLimit})}
	for lanes := range slices.Chunk(some(t, modelLanes), 1+t.IntN(3)) {
		p := store.Pick{Limit: 1 + t.IntN(5)}
		for _, state := range some(t, []store.State{store.Running, store.Waiting}) {
			p.Ranges = append(p.Ranges, store.Range{State: state, Lanes: lanes, After: t.position()})
		}
		claim.Picks = append(claim.Picks, p)
	}
	lease := store.Time(time.Hour.Milliseconds())
	earliest := t.survey().Now + lease
	claimed := t.claim(claim)
	latest := t.survey().Now + lease + 1
	same(t.subject, fmt.Sprintf("jobs of %+v", claim), claimed, t.model.claim(claim))
	for _, job := range claimed {
		due := t.find(job.ID)[0].Due
		if due < earliest || due > latest {
			t.Fatalf("the lease ends at %d, outside %d to %d", due, earliest, latest)
		}
		t.model.jobs[t.model.job(job.ID)].Due = due
	}
}

func (t *trial) tryScan() {
	scan := store.Scan{
		Range: store.Range{State: t.state(), Lanes: some(t, modelLanes), After: t.position()},
		Limit: 1 + t.IntN(8), MaxBytes: pick(t, []int{0, 4, noLimit}),
	}
	page, err := t.store.Scan(t.Context(), scan)
	t.check(err)
	same(t.subject, fmt.Sprintf("page of %+v", scan), page, t.model.scan(scan))
}

func (t *trial) tryFind() {
	lookup := store.Lookup{Keys: some(t, modelKeys[3:]), Payloads: t.IntN(2) == 0}
	for range t.IntN(4) {
		lookup.IDs = append(lookup.IDs, id(t.IntN(t.ids+1)))
	}
	found, err := t.store.Find(t.Context(), lookup)
	t.check(err)
	same(t.subject, fmt.Sprintf("jobs of %+v", lookup), found, t.model.find(lookup))
}

func (t *trial) tryLanes() {
	query := store.LaneQuery{States: some(t, allStates), Count: t.IntN(2) == 0}
	survey, err := t.store.Lanes(t.Context(), query)
	t.check(err)
	same(t.subject, fmt.Sprintf("lanes of %+v", query), survey.Lanes, t.model.lanes(query, modelLanes))
}

func (t *trial) tryRecords() {
	prefix := pick(t, []string{"", "r", "r/", "s", "t"})
	records := t.records(prefix)
	for i := range records {
		records[i].Written, records[i].Read = 0, 0
	}
	same(t.subject, "records under "+prefix, records, t.model.withPrefix(prefix))
}
