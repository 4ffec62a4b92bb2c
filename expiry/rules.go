package expiry

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// sighting is what a subscriber has just learnt about a key.
type sighting struct {
	expiredAfter time.Time // it heard of an expiry that was later than this; zero if of none
	deleted      bool      // the last that it heard was that the key, or its time to live, was removed
	again        bool      // the change that it led to is only a first step

	ttl    int64      // in milliseconds, or one of the two values below
	expiry store.Time // expiredAfter, by the store's clock
	moments
}

const (
	noTTL = -1
	noKey = -2
)

// moments are times on the store's clock.
type moments struct {
	before, started store.Time // the look at the key began between these two
	after           store.Time // and had ended by then
	heard           store.Time // every notification from before this has been handled
}

// timer is a key's mirror: a keyed job that no worker claims. While the key has a time to live, it is
// Waiting and due at its end. After an expiry it stays for a while as Done, so that subscribers who
// hear of that expiry later make no second job.
type timer struct {
	job.Job
	mirror job.Mirror
}

// remembered is how long a timer stays after its expiry.
const remembered = time.Minute

// doubt is how long a key may be missing, with no word of why, before that counts as unsure. Another
// subscriber may have had the word, and not have stored it yet.
const doubt = time.Second

func readTimer(stored store.Job) *timer {
	j, _ := job.Decode(stored) // a corrupt one has no key, which is not in Redis either
	return &timer{j, *cmp.Or(j.Mirror, &job.Mirror{})}
}

func (t *timer) key() string { return string(t.Key) }

// rules decide what a sighting means for a timer. They do no I/O.
type rules struct {
	timers, jobs job.Lane
	tries        int
	match        string
	hold         bool
}

func newRules(w Watch) *rules {
	r, _ := w.Task.Request(Key{}) // Check has seen to it
	queue := cmp.Or(r.Queue, errand.DefaultQueue)
	return &rules{
		timers: job.Lane{Queue: queue, Task: w.name() + job.ExpirySuffix},
		jobs:   job.Lane{Queue: queue, Task: r.Task, Priority: r.Priority},
		tries:  r.Tries, match: w.Match, hold: w.WhenUnsure != Run,
	}
}

// owns is true also for the lane that the timers had before the task's queue was changed.
func (r *rules) owns(lane string) bool { return job.ParseLane(lane).Task == r.timers.Task }

func (r *rules) storedKey(key string) string {
	if len(key) > errand.MaxName {
		digest := sha256.Sum256([]byte(key))
		key = key[:errand.MaxName-len(digest)+1] + string(digest[:])
	}
	return job.TimerKey(r.timers.Task, key)
}

// decide returns the change, if any, and whether the key must be looked at again after it.
func (r *rules) decide(key string, t *timer, s *sighting) (change store.Change, again bool) {
	if t == nil {
		return r.firstSeen(key, s)
	}
	mirror, pending := t.mirror, t.Stored.State == store.Waiting
	due := pending && t.Stored.Due <= s.before
	switch {
	// An expiry is new if it was after the last one that got a job, or if a later deadline has passed.
	case !s.expiredAfter.IsZero() && (s.expiry >= t.mirror.Fired || pending && t.mirror.Fired < t.mirror.Deadline && t.mirror.Deadline <= s.after):
		// One that is older than timers are remembered may have had its job from another subscriber.
		old := s.again && s.after.Std().Sub(s.expiry.Std()) > remembered*5/6
		change.Inserts, pending = r.job(key, old && r.hold, s), false
		mirror.Fired = s.started
	case s.ttl == noKey && pending && !s.deleted && t.mirror.Missing != 0 && s.heard > t.mirror.Missing+store.Time(doubt.Milliseconds()):
		// With another pattern, a deletion would not even have been heard.
		change.Inserts, pending = r.job(key, r.hold || mirror.Match != r.match, s), false
		mirror.Fired = s.started
	case s.ttl == noTTL || s.deleted || t.mirror.Deadline <= t.mirror.Fired:
		pending = false
	}
	var edit store.Edit
	switch {
	case s.ttl >= 0:
		mirror.Deadline, mirror.Missing = s.deadline(), 0
		const jitter = 100 // what two looks at one deadline may differ by
		if pending && !due && t.mirror.Missing == 0 && max(mirror.Deadline-t.mirror.Deadline, t.mirror.Deadline-mirror.Deadline) < jitter {
			return change, false
		}
		edit = r.move(t, mirror, store.Waiting, s.due())
	case pending && due: // the look has made Redis notify, if the key was still there
		mirror.Missing = cmp.Or(mirror.Missing, s.after)
		edit = r.move(t, mirror, store.Waiting, store.After(doubt*5/4))
	case pending || t.Stored.State == store.Done && change.Inserts == nil:
		return change, false
	case mirror.Fired == 0:
		edit = t.Stored.Delete()
	default:
		edit = r.move(t, mirror, store.Done, store.After(remembered))
	}
	change.Edits = []store.Edit{edit}
	return change, false
}

// firstSeen only makes the timer. If the key has expired already, the next look makes the job, since
// of several subscribers only one can then win the guard.
func (r *rules) firstSeen(key string, s *sighting) (change store.Change, again bool) {
	expired := !s.expiredAfter.IsZero()
	meta := job.Meta{Key: []byte(key), Timer: true, Mirror: &job.Mirror{Deadline: s.deadline(), Match: r.match}}
	if s.ttl >= 0 || expired {
		change.Inserts = []store.Insert{{
			ID: job.NewID(), Lane: r.timers.Name(), Due: s.due(), Key: r.storedKey(key), Meta: meta.Encode(), Payload: []byte("null"),
		}}
	}
	return change, expired
}

// deadline is no later than the key's end, and due is no earlier. Both keep within what Errand stores.
func (s *sighting) deadline() store.Time { return s.before + s.left() }
func (s *sighting) due() store.When      { return store.At(s.after + s.left()) }
func (s *sighting) left() store.Time {
	return store.Time(min(max(s.ttl, 0), errand.MaxDelay.Milliseconds()))
}

func (r *rules) move(t *timer, mirror job.Mirror, state store.State, due store.When) store.Edit {
	meta := t.Meta
	meta.Mirror = &mirror
	edit := t.Stored.Move(state, due)
	edit.Lane, edit.Meta = r.timers.Name(), meta.Encode()
	return edit
}

const unsureText = "the Redis key vanished while no subscriber was there or could reach the store, so it may have expired or been deleted; retry this job to run it, or delete it"

// job makes the job for an expiry. It holds no key, so that one which still runs cannot swallow the next.
func (r *rules) job(key string, hold bool, s *sighting) []store.Insert {
	payload, _ := json.Marshal(Key{key}) // a string always encodes
	meta, state := job.Meta{Key: []byte(key), Timer: true, Tries: r.tries}, store.Waiting
	if hold {
		state = store.Failed
		meta.Fail(s.after, unsureText)
	}
	return []store.Insert{{ID: job.NewID(), State: state, Lane: r.jobs.Name(), Meta: meta.Encode(), Payload: payload}}
}
