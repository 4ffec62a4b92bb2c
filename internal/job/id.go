package job

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"
)

const idLength = ulid.EncodedSize

var lastID struct {
	sync.Mutex
	ticks uint64 // milliseconds, and ten bits of microseconds
	count uint64
}

// NewID returns a ULID. Those of one process ascend, and those of one machine do to the microsecond, so
// jobs that are due together keep push order.
func NewID() string {
	now := time.Now().UnixMicro()
	ticks := uint64(now/1000<<10 | now%1000)
	lastID.Lock()
	if ticks > lastID.ticks {
		lastID.ticks, lastID.count = ticks, rand.Uint64()>>1
	}
	lastID.count += 1 + rand.Uint64N(1<<32)
	ticks, count := lastID.ticks, lastID.count
	lastID.Unlock()
	var id ulid.ULID
	binary.BigEndian.PutUint64(id[:], ticks<<6)
	binary.BigEndian.PutUint64(id[8:], count)
	return id.String()
}

// Created returns the time at which an ID was made, by the producer's clock. It is zero for another's ID.
func Created(id string) time.Time {
	parsed, err := ulid.ParseStrict(StepID(id))
	if err != nil {
		return time.Time{}
	}
	return parsed.Timestamp()
}
