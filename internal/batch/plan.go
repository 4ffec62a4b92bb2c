// Package batch holds the rules of the store contract that do not depend on the engine.
package batch

import (
	"slices"
	"strings"

	"github.com/errand/errand/store"
)

// Plan is a call of Apply on its way through a store.
type Plan struct {
	Changes  []store.Change
	Outcomes []store.Outcome
	// TakesKeys says that some edit needs a key to have been free before the call.
	TakesKeys bool
}

// New marks as stale each change that touches what an earlier one touches. The guards of the rest
// are independent, so a store may check and apply them in any order.
func New(changes []store.Change) *Plan {
	p := &Plan{Changes: changes, Outcomes: make([]store.Outcome, len(changes))}
	edits := 0
	for i := range changes {
		edits += len(changes[i].Edits)
	}
	type version struct {
		name string
		rev  int64
	}
	jobs, keys, records := make(map[version]bool, edits), map[version]bool{}, map[version]bool{}
	for i := range changes {
		touch := func(seen map[version]bool, v version) {
			if seen[v] {
				p.Outcomes[i].Stale = true
			}
			seen[v] = true
		}
		for _, e := range changes[i].Edits {
			touch(jobs, version{e.Job.ID, e.Job.Rev})
			if e.TakesKey() {
				touch(keys, version{name: e.Key})
				p.TakesKeys = true
			}
		}
		for _, key := range changes[i].Evicts {
			touch(keys, version{name: key})
		}
		for _, w := range changes[i].Writes {
			if w.Guarded {
				touch(records, version{name: w.Name})
			}
		}
	}
	return p
}

// Facts is what the guards of a plan are checked against.
type Facts interface {
	HasJob(id string, rev int64) bool
	KeyHeld(key string) bool
	HasRecord(name string, rev int64) bool // or, for revision 0, has none
}

// Check marks as stale each change with a guard that fails.
func (p *Plan) Check(facts Facts) {
	for i, change := range p.Live {
		for _, e := range change.Edits {
			if !facts.HasJob(e.Job.ID, e.Job.Rev) || e.TakesKey() && facts.KeyHeld(e.Key) {
				p.Outcomes[i].Stale = true
			}
		}
		for _, w := range change.Writes {
			if w.Guarded && !facts.HasRecord(w.Name, w.Rev) {
				p.Outcomes[i].Stale = true
			}
		}
	}
}

// Live yields the changes that are not stale, with their indexes.
func (p *Plan) Live(yield func(int, *store.Change) bool) {
	for i := range p.Changes {
		if !p.Outcomes[i].Stale && !yield(i, &p.Changes[i]) {
			return
		}
	}
}

// Edits yields the edits of the live changes.
func (p *Plan) Edits(yield func(*store.Edit) bool) {
	for _, change := range p.Live {
		for i := range change.Edits {
			if !yield(&change.Edits[i]) {
				return
			}
		}
	}
}

// Inserts yields the inserts of the live changes, each with the index of its change.
func (p *Plan) Inserts(yield func(int, *store.Insert) bool) {
	for i, change := range p.Live {
		for k := range change.Inserts {
			if !yield(i, &change.Inserts[k]) {
				return
			}
		}
	}
}

// Writes returns the record writes of the live changes, with their steps filled in and the
// unguarded ones of a name folded into one. They are sorted by name, so that concurrent calls take their locks in the same order.
func (p *Plan) Writes() []store.Write {
	var writes []store.Write
	unguarded := map[string]int{}
	for _, change := range p.Live {
		for _, w := range change.Writes {
			w.Step = max(w.Step, 1)
			if i, seen := unguarded[w.Name]; seen && !w.Guarded {
				writes[i].Value = w.Value
				writes[i].Step += w.Step
				continue
			}
			if !w.Guarded {
				unguarded[w.Name] = len(writes)
			}
			writes = append(writes, w)
		}
	}
	slices.SortFunc(writes, func(a, b store.Write) int {
		switch {
		case a.Name != b.Name:
			return strings.Compare(a.Name, b.Name)
		case a.Guarded:
			return -1
		default:
			return 1
		}
	})
	return writes
}

// Evicts returns the keys that the live changes evict.
func (p *Plan) Evicts() (keys []string) {
	for _, change := range p.Live {
		keys = append(keys, change.Evicts...)
	}
	return keys
}

// Evicted notes the evictions for whose key had returns true.
func (p *Plan) Evicted(had func(key string) bool) {
	for i, change := range p.Live {
		for _, key := range change.Evicts {
			if had(key) {
				p.Outcomes[i].Evicted = append(p.Outcomes[i].Evicted, key)
			}
		}
	}
}

// Keys returns the keys of the inserts.
func (p *Plan) Keys() (keys []string) {
	for _, in := range p.Inserts {
		if in.Key != "" {
			keys = append(keys, in.Key)
		}
	}
	return keys
}

// PlainPush returns the inserts of a plan that has nothing else, and no keys. Otherwise it returns none.
func (p *Plan) PlainPush() (inserts []*store.Insert) {
	if slices.ContainsFunc(p.Changes, func(c store.Change) bool { return len(c.Edits)+len(c.Writes)+len(c.Evicts) > 0 }) {
		return nil
	}
	for _, in := range p.Inserts {
		if in.Key != "" {
			return nil
		}
		inserts = append(inserts, in)
	}
	return inserts
}

// Held notes that an insert of the given change was skipped, since holder has its key.
func (p *Plan) Held(change int, id, holder string) {
	outcome := &p.Outcomes[change]
	if outcome.Holders == nil {
		outcome.Holders = map[string]string{}
	}
	outcome.Holders[id] = holder
}

// Wakes reports whether a live change leaves a job Waiting, which watchers should hear of.
func (p *Plan) Wakes() bool {
	for _, insert := range p.Inserts {
		if insert.State == store.Waiting {
			return true
		}
	}
	for e := range p.Edits {
		if e.Op != store.Delete && e.State == store.Waiting {
			return true
		}
	}
	return false
}

// LastName is the last record name that can start with prefix.
func LastName(prefix string) string { return prefix + strings.Repeat("\xff", 512) }

// Size estimates the bytes of a job, in a store or on the way there.
func Size(in *store.Insert) int {
	return 150 + 2*(len(in.Lane)+len(in.Key)) + len(in.Meta) + len(in.Payload)
}

// Pushed estimates the bytes of the jobs that changes add from outside. A job that is inserted along
// with an edit continues work that the store has already accepted, and does not count.
func Pushed(changes []store.Change) (bytes int) {
	for i := range changes {
		if len(changes[i].Edits) == 0 {
			for k := range changes[i].Inserts {
				bytes += Size(&changes[i].Inserts[k])
			}
		}
	}
	return bytes
}
