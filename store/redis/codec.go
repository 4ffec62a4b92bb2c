package redis

import (
	"encoding/binary"
	"strconv"

	"github.com/errand/errand/store"
)

// A job is stored so that the usual life of push, claim and delete takes the fewest commands.
//
// Its body is written once: the payload's size (4 bytes), the state (1), the head, and the payload
// unless that is large. A head is the lane, key and metadata, each after its length.
//
// Its stamp exists from the first change on: the state (1 byte), revision (6), claims (4), and a
// head if that has been edited. The due time is the job's score in the set of its lane.
const (
	largePayload = 16384 // above this, a payload is kept apart, so that a page of bodies stays small
	stampSize    = 11
)

func appendHead(b []byte, lane, key string, meta []byte) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(lane))), lane...)
	b = append(binary.AppendUvarint(b, uint64(len(key))), key...)
	return append(binary.AppendUvarint(b, uint64(len(meta))), meta...)
}

// readHead fills in job, and returns what follows the head.
func readHead(b []byte, job *store.Job) (rest []byte, ok bool) {
	var fields [3][]byte
	for i := range fields {
		size, n := binary.Uvarint(b)
		if n <= 0 || size > uint64(len(b)-n) {
			return nil, false
		}
		end := n + int(size)
		fields[i], b = b[n:end:end], b[end:]
	}
	if job.Lane != string(fields[0]) {
		job.Lane = string(fields[0])
	}
	job.Key, job.Meta = string(fields[1]), fields[2]
	return b, true
}

// encodeBody returns the payload too, if it is to be kept apart.
func encodeBody(in *store.Insert) (body, large []byte) {
	small := in.Payload
	if len(small) > largePayload {
		small, large = nil, in.Payload
	}
	body = make([]byte, 0, 12+len(in.Lane)+len(in.Key)+len(in.Meta)+len(small))
	body = append(binary.BigEndian.AppendUint32(body, uint32(len(in.Payload))), byte(in.State))
	return append(appendHead(body, in.Lane, in.Key, in.Meta), small...), large
}

func encodeRev(rev int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(rev))[2:]) }

// read48 reads a number of six bytes.
func read48(text string) (n int64) {
	for i := range 6 {
		n = n<<8 | int64(text[i])
	}
	return n
}

func encodeStamp(e *store.Edit) string {
	job := e.Result()
	stamp := binary.BigEndian.AppendUint32(append([]byte{byte(job.State)}, encodeRev(job.Rev)...), uint32(job.Claims))
	return string(appendHead(stamp, job.Lane, job.Key, job.Meta))
}

// decodeJob fills in job, and reports whether its payload is kept apart. What cannot be read ends up
// in the metadata, so that a worker sets the job aside.
func decodeJob(job *store.Job, body, stamp string) (large bool) {
	ok := len(body) >= 5
	if ok {
		raw := []byte(body)
		job.State, large = store.State(raw[4]), binary.BigEndian.Uint32(raw) > largePayload
		job.Payload, ok = readHead(raw[5:], job)
	}
	if len(stamp) >= stampSize {
		job.State, job.Rev = store.State(stamp[0]), read48(stamp[1:])
		job.Claims = int(binary.BigEndian.Uint32([]byte(stamp[7:stampSize])))
	}
	if len(stamp) > stampSize {
		_, ok = readHead([]byte(stamp[stampSize:]), job)
	}
	if !ok {
		job.Meta = []byte("unreadable: " + stamp + body)
	}
	return large
}

// encodePlace says where a job goes: the number of a lane's key, and a due time.
func encodePlace(lane int, due store.When) string {
	place := append(binary.BigEndian.AppendUint32(make([]byte, 0, 13), uint32(lane)), 0)
	if due.Fixed {
		place[4] = 1
	}
	return string(binary.BigEndian.AppendUint64(place, uint64(due.Millis)))
}

// decodeScore reads a due time, which Redis may write with an exponent.
func decodeScore(text string) store.Time {
	score, _ := strconv.ParseFloat(text, 64)
	return store.Time(score)
}
