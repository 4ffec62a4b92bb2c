package storetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/store"
)

// model is the contract at its plainest: two slices, searched from end to end. It shares no code
// with the stores. It knows only fixed due times, which lie far in the past or far in the future.
type model struct {
	jobs    []store.Job
	records []store.Record
}

func isDue(job store.Job) bool { return job.Due < 2*past }

func (m *model) job(id string) int {
	return slices.IndexFunc(m.jobs, func(j store.Job) bool { return j.ID == id })
}

func (m *model) holder(key string) int {
	return slices.IndexFunc(m.jobs, func(j store.Job) bool { return key != "" && j.Key == key })
}

func (m *model) record(name string) int {
	return slices.IndexFunc(m.records, func(r store.Record) bool { return r.Name == name })
}

func (m *model) apply(changes []store.Change) []store.Outcome {
	outcomes := make([]store.Outcome, len(changes))
	touched := map[string]int{}
	var live []int
	for i, change := range changes {
		if outcomes[i].Stale = m.stale(change, touched); !outcomes[i].Stale {
			live = append(live, i)
		}
	}
	for _, i := range live {
		for _, e := range changes[i].Edits {
			m.edit(e)
		}
	}
	for _, guarded := range []bool{true, false} {
		for _, i := range live {
			for _, w := range changes[i].Writes {
				if w.Guarded == guarded {
					m.write(w)
				}
			}
		}
	}
	for _, i := range live {
		for _, key := range changes[i].Evicts {
			if k := m.holder(key); k >= 0 {
				m.jobs, outcomes[i].Evicted = slices.Delete(m.jobs, k, k+1), append(outcomes[i].Evicted, key)
			}
		}
	}
	for _, i := range live {
		outcomes[i].Holders = m.insert(changes[i].Inserts)
	}
	return outcomes
}

func (m *model) stale(change store.Change, touched map[string]int) (stale bool) {
	touch := func(name string) {
		touched[name]++
		stale = stale || touched[name] > 1
	}
	for _, e := range change.Edits {
		touch(fmt.Sprint("job ", e.Job.ID, " ", e.Job.Rev))
		if e.Op == store.Move && e.Key != "" && e.Key != e.Job.Key {
			touch("key " + e.Key)
			stale = stale || m.holder(e.Key) >= 0
		}
		i := m.job(e.Job.ID)
		stale = stale || i < 0 || m.jobs[i].Rev != e.Job.Rev
	}
	for _, key := range change.Evicts {
		touch("key " + key)
	}
	for _, w := range change.Writes {
		if w.Guarded {
			touch("record " + w.Name)
			i := m.record(w.Name)
			stale = stale || i < 0 && w.Rev != 0 || i >= 0 && m.records[i].Rev != w.Rev
		}
	}
	return stale
}

func (m *model) edit(e store.Edit) {
	i := m.job(e.Job.ID)
	job := &m.jobs[i]
	job.Due, job.Meta = store.Time(e.Due.Millis), e.Meta
	switch e.Op {
	case store.Delete:
		m.jobs = slices.Delete(m.jobs, i, i+1)
	case store.Move:
		job.State, job.Lane, job.Key, job.Rev, job.Claims = e.State, e.Lane, e.Key, job.Rev+1, 0
	case store.Renew:
	}
}

func (m *model) write(w store.Write) {
	switch i := m.record(w.Name); {
	case w.Delete:
		m.records = slices.Delete(m.records, i, i+1)
	case i < 0:
		m.records = append(m.records, store.Record{Name: w.Name, Value: w.Value, Rev: max(w.Step, 1)})
	default:
		m.records[i].Value = w.Value
		m.records[i].Rev += max(w.Step, 1)
	}
}

func (m *model) insert(inserts []store.Insert) map[string]string {
	holders := map[string]string{}
	for _, in := range inserts {
		if m.job(in.ID) >= 0 {
			continue
		}
		if i := m.holder(in.Key); i >= 0 {
			holders[in.ID] = m.jobs[i].ID
			continue
		}
		m.jobs = append(m.jobs, store.Job{
			ID: in.ID, State: in.State, Lane: in.Lane, Due: store.Time(in.Due.Millis), Key: in.Key, Meta: in.Meta, Payload: in.Payload,
		})
	}
	return holders
}

// inOrder returns the jobs of a range.
func (m *model) inOrder(r store.Range) (jobs []store.Job) {
	for _, job := range m.jobs {
		behind := job.Due > r.After.Due || job.Due == r.After.Due && job.ID > r.After.ID
		if behind && job.State == r.State && slices.Contains(r.Lanes, job.Lane) {
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, func(a, b store.Job) int { return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.ID, b.ID)) })
	return jobs
}

// claim leaves the claimed jobs due in the future, at a time that the caller then fills in.
func (m *model) claim(claim store.Claim) (claimed []store.Job) {
	bytes := 0
	for _, pick := range claim.Picks {
		taken := 0
		for _, r := range pick.Ranges {
			for _, job := range m.inOrder(r) {
				if !isDue(job) || taken == pick.Limit || bytes >= claim.MaxBytes {
					break
				}
				taken++
				bytes += len(job.Payload)
				job.State, job.Rev, job.Claims = store.Running, job.Rev+1, job.Claims+1
				claimed = append(claimed, job)
				job.Due = future
				m.jobs[m.job(job.ID)] = job
			}
		}
	}
	return claimed
}

func (m *model) scan(scan store.Scan) (page []store.Job) {
	bytes := 0
	for _, job := range m.inOrder(scan.Range) {
		if len(page) == scan.Limit || scan.MaxBytes > 0 && bytes >= scan.MaxBytes {
			break
		}
		if scan.MaxBytes == 0 {
			job.Payload = nil
		}
		bytes += len(job.Payload)
		page = append(page, job)
	}
	return page
}

func (m *model) find(lookup store.Lookup) (found []store.Job) {
	for _, job := range m.jobs {
		if slices.Contains(lookup.IDs, job.ID) || job.Key != "" && slices.Contains(lookup.Keys, job.Key) {
			if !lookup.Payloads {
				job.Payload = nil
			}
			found = append(found, job)
		}
	}
	slices.SortFunc(found, func(a, b store.Job) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

func (m *model) lanes(query store.LaneQuery, sortedNames []string) (lanes []store.Lane) {
	for _, state := range query.States {
		for _, name := range sortedNames {
			jobs := m.inOrder(store.Range{State: state, Lanes: []string{name}, After: store.Start})
			if len(jobs) == 0 {
				continue
			}
			lane := store.Lane{State: state, Name: name, Head: jobs[0].Due}
			if query.Count {
				lane.Total = len(jobs)
				lane.Due = len(jobs) - len(slices.DeleteFunc(jobs, isDue))
			}
			lanes = append(lanes, lane)
		}
	}
	return lanes
}

func (m *model) withPrefix(prefix string) (records []store.Record) {
	for _, r := range m.records {
		if strings.HasPrefix(r.Name, prefix) {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b store.Record) int { return cmp.Compare(a.Name, b.Name) })
	return records
}
