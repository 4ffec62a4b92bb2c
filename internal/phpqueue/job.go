package phpqueue

import (
	"bytes"
	"errors"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Job is a job that this process has reserved.
type Job struct {
	ID    string // of its row, or in its payload
	Queue Queue
	// Payload is as the application pushed it.
	Payload    []byte
	Runs       int // before this one
	Exceptions int // in those runs, if they were counted

	Created, Available int64 // as its row has them

	row    int64
	member []byte // in the set of reserved jobs
	// ends has the end of the reservation, by which it is known to be ours. After a renewal whose reply
	// was lost, there are several to choose from.
	ends []int64
	// What becomes of it.
	released bool
	due      int64
}

// The fields that Errand adds to a released payload, for counts that have no other place. The
// frameworks pass over them.
const (
	runsField       = "errandAttempts"
	exceptionsField = "errandExceptions"
)

// read sets the payload, and takes Errand's fields out of it.
func (j *Job) read(stored []byte) {
	if j.Payload = stored; !bytes.Contains(stored, []byte(`"errand`)) || Check(stored) != nil {
		return
	}
	j.Runs = max(j.Runs, int(gjson.GetBytes(stored, runsField).Int()))
	j.Exceptions = int(gjson.GetBytes(stored, exceptionsField).Int())
	for _, field := range []string{runsField, exceptionsField} {
		j.Payload, _ = sjson.DeleteBytes(j.Payload, field) // it fails only on a bad path
	}
}

// next returns the payload for the job's next run.
func (j *Job) next() []byte {
	if j.Exceptions == 0 {
		return j.Payload
	}
	return with(j.Payload, exceptionsField, j.Exceptions)
}

// with sets one field, and leaves all other bytes as they are. Encoding a payload again would round
// its large numbers.
func with(payload []byte, field string, value int) []byte {
	if Check(payload) != nil {
		return payload
	}
	changed, _ := sjson.SetBytes(payload, field, value) // it fails only on a bad path
	return changed
}

// Check returns what keeps a payload from being run, if anything.
func Check(payload []byte) error {
	if !gjson.ValidBytes(payload) {
		return errors.New("the job's payload is corrupt: it is not JSON")
	}
	if name := gjson.GetBytes(payload, "job"); name.Type != gjson.String || name.Str == "" {
		return errors.New(`the job's payload is corrupt: its field "job" names no class`)
	}
	return nil
}

// Timeout returns the job's own timeout, if it has one.
func (j *Job) Timeout() (time.Duration, bool) {
	timeout := gjson.GetBytes(j.Payload, "timeout")
	return time.Duration(min(max(timeout.Int(), 0), 1<<31)) * time.Second, timeout.Type != gjson.Null
}

// Class returns the name of the job's class, for logs.
func (j *Job) Class() string {
	for _, field := range []string{"displayName", "data.commandName", "job"} {
		if name := gjson.GetBytes(j.Payload, field).Str; name != "" {
			return name
		}
	}
	return ""
}

// Release has the job run again after a delay, once its handler has returned nil. As in the
// frameworks, the delay starts with the current second.
func (j *Job) Release(delay time.Duration) {
	j.released, j.due = true, time.Now().Add(delay).Unix()
}
