package store

// Change is one atomic step. If any of its guards fails, it is stale and nothing of it happens.
type Change struct {
	Edits  []Edit
	Writes []Write
	// Evicts are keys whose holders are deleted, whatever their state. It needs no read, so it also
	// works inside a caller's transaction.
	Evicts  []string
	Inserts []Insert
}

// Outcome is what became of a change.
type Outcome struct {
	Stale bool
	// Holders maps the ID of each insert that was skipped for its key to the ID of the key's holder.
	Holders map[string]string
	// Evicted lists the keys of Evicts that had a holder.
	Evicted []string
}

// Insert adds a job. It is skipped, without making its change stale, if the key is held or if the
// ID exists. So a push can be sent twice.
type Insert struct {
	ID      string
	State   State
	Lane    string
	Due     When
	Key     string
	Meta    []byte
	Payload []byte
}

// Op is the kind of an edit.
type Op uint8

// The kinds of edit.
const (
	// Delete removes the job and frees its key.
	Delete Op = iota
	// Renew sets Due and Meta. The revision stays, so the holder can send it again.
	Renew
	// Move sets State, Lane, Due, Key and Meta, raises the revision, and clears Claims.
	// It is stale if another job holds Key.
	Move
)

// Edit changes a job that the caller has read or claimed. Its guard is that the job still exists
// with the same revision. Make one with [Job.Delete], [Job.Renew] or [Job.Move].
type Edit struct {
	Op    Op
	Job   *Job // as last read; its Due and Payload are not used
	State State
	Lane  string
	Due   When
	Key   string
	Meta  []byte
}

// Delete returns the edit that removes j.
func (j *Job) Delete() Edit { return Edit{Op: Delete, Job: j} }

// Renew returns the edit that sets j's due time and keeps its revision.
func (j *Job) Renew(due When) Edit { return j.edit(Renew, j.State, due) }

// Move returns the edit that puts j in a state. Its lane, key and metadata stay, unless the caller
// sets them on the result.
func (j *Job) Move(state State, due When) Edit { return j.edit(Move, state, due) }

func (j *Job) edit(op Op, state State, due When) Edit {
	return Edit{Op: op, Job: j, State: state, Lane: j.Lane, Due: due, Key: j.Key, Meta: j.Meta}
}

// Result returns the job as a renewal or move leaves it, but for its due time and payload.
func (e *Edit) Result() Job {
	if e.Op == Move {
		return Job{ID: e.Job.ID, State: e.State, Lane: e.Lane, Rev: e.Job.Rev + 1, Key: e.Key, Meta: e.Meta}
	}
	return Job{ID: e.Job.ID, State: e.Job.State, Lane: e.Job.Lane, Rev: e.Job.Rev, Claims: e.Job.Claims, Key: e.Job.Key, Meta: e.Meta}
}

// TakesKey reports whether the edit gives its job a key that it did not hold.
func (e *Edit) TakesKey() bool { return e.Op == Move && e.Key != "" && e.Key != e.Job.Key }

// Delete returns the write that removes r, if it is still as it was read.
func (r Record) Delete() Write { return Write{Name: r.Name, Guarded: true, Rev: r.Rev, Delete: true} }

// Write sets a record's value and raises its revision, or deletes the record.
type Write struct {
	Name  string
	Value []byte
	Step  int64 // what to add to the revision; 0 means 1
	// Guarded requires the record to have revision Rev, where 0 means that it does not exist.
	Guarded bool
	Rev     int64
	// Delete removes the record. It must be Guarded, with a Rev above 0.
	Delete bool
}
