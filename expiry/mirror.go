package expiry

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/errand/errand/internal/outage"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// mirror keeps the store's timers in line with Redis. A notification, a scan and a timer that is due
// all lead to the same step: look at the key, and change its timer with a guard.
type mirror struct {
	*rules
	link  *outage.Link
	redis redis.UniversalClient

	heard     []time.Time // for each server, up to when its notifications have been handled
	asked     time.Time   // when the store's clock was last read, and when it answered
	answered  time.Time
	storeTime store.Time
	nextLook  time.Time
}

func newMirror(w Watch, st store.Store, client redis.UniversalClient, log *slog.Logger) *mirror {
	return &mirror{rules: newRules(w), link: &outage.Link{Store: st, Log: log}, redis: client}
}

// earliest and latest bound what the store's clock showed at t.
func (m *mirror) earliest(t time.Time) store.Time {
	return store.TimeOf(m.storeTime.Std().Add(t.Sub(m.answered)))
}
func (m *mirror) latest(t time.Time) store.Time {
	return store.TimeOf(m.storeTime.Std().Add(t.Sub(m.asked))) + 2
}

// run outlives the store's outages: it keeps what it has heard, and Redis holds back the rest.
func (m *mirror) run(ctx context.Context, servers int, notices <-chan notice, scanned <-chan []string) error {
	m.heard = make([]time.Time, servers)
	for {
		keys, heard := map[string]*sighting{}, slices.Clone(m.heard)
		select {
		case n := <-notices:
			for hear(keys, heard, n); len(keys) < batchSize && len(notices) > 0; {
				hear(keys, heard, <-notices)
			}
		case found := <-scanned:
			addKeys(keys, found...)
		case <-time.After(time.Until(m.nextLook)):
		case <-ctx.Done():
			return ctx.Err()
		}
		for wait := time.Duration(0); ; wait = outage.NextWait(wait) {
			if !wake.Sleep(ctx, wait) {
				return ctx.Err()
			}
			if m.addDue(ctx, keys) != nil {
				continue
			}
			if err := m.look(ctx, keys); err != nil {
				return err
			}
			if m.settle(ctx, keys) == nil && len(keys) == 0 {
				break
			}
		}
		m.heard = heard
	}
}

func addKeys(keys map[string]*sighting, names ...string) {
	for _, name := range names {
		if keys[name] == nil {
			keys[name] = &sighting{}
		}
	}
}

func hear(keys map[string]*sighting, heard []time.Time, n notice) {
	if heard[n.server] = n.after; n.event == "" {
		return
	}
	addKeys(keys, n.key)
	switch s := keys[n.key]; n.event {
	case "expired":
		s.expiredAfter, s.deleted = n.after, false
	case "del", "persist", "rename_from", "move_from":
		s.deleted = true
	default:
		s.deleted = false
	}
}

// addDue reads the store's clock, and adds the keys whose timers are due. Looking at those makes
// Redis notice that they have expired.
func (m *mirror) addDue(ctx context.Context, keys map[string]*sighting) error {
	if time.Now().Before(m.nextLook) {
		return nil
	}
	asked := time.Now()
	survey, err := outage.Call(ctx, m.link, m.link.Store.Lanes, store.LaneQuery{States: []store.State{store.Waiting}})
	if err != nil {
		return err
	}
	m.asked, m.answered, m.storeTime = asked, time.Now(), survey.Now
	m.nextLook = m.answered.Add(250 * time.Millisecond)
	for _, lane := range survey.Lanes {
		if !m.owns(lane.Name) {
			continue
		}
		m.expect(lane.Head)
		if lane.Head > survey.Now {
			continue
		}
		scan := store.Scan{Range: store.Range{Lanes: []string{lane.Name}, After: store.Position{Due: lane.Head}}, Limit: batchSize / 4}
		timers, err := outage.Call(ctx, m.link, m.link.Store.Scan, scan)
		if err != nil {
			return err
		}
		for _, stored := range timers {
			if stored.Due <= survey.Now {
				addKeys(keys, readTimer(stored).key())
			}
		}
	}
	return nil
}

// expect brings the next look forward to a timer's due time. Looks are a little apart, so that
// timers that are due close together share one.
func (m *mirror) expect(due store.Time) {
	if at := m.answered.Add(max(due.Std().Sub(m.storeTime.Std()), 2*time.Millisecond)); at.Before(m.nextLook) {
		m.nextLook = at
	}
}

// look reads each key's time to live.
func (m *mirror) look(ctx context.Context, keys map[string]*sighting) error {
	if len(keys) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pipeline, answers := m.redis.Pipeline(), make(map[*sighting]*redis.IntCmd, len(keys))
	for key, s := range keys {
		answers[s] = redis.NewIntCmd(ctx, "pttl", key)
		_ = pipeline.Process(ctx, answers[s]) // it only queues
	}
	asked := time.Now()
	_, err := pipeline.Exec(ctx)
	times := moments{before: m.earliest(asked), started: m.latest(asked), after: m.latest(time.Now()), heard: m.earliest(slices.MinFunc(m.heard, time.Time.Compare))}
	for s, answer := range answers {
		s.ttl, s.moments, s.expiry = answer.Val(), times, m.earliest(s.expiredAfter)
	}
	return err
}

// settle brings the keys' timers in line, and leaves in keys those that another subscriber changed first.
func (m *mirror) settle(ctx context.Context, keys map[string]*sighting) error {
	if len(keys) == 0 {
		return nil
	}
	names := slices.Collect(maps.Keys(keys))
	lookup := store.Lookup{Keys: make([]string, len(names))}
	for i, name := range names {
		lookup.Keys[i] = m.storedKey(name)
	}
	found, err := outage.Call(ctx, m.link, m.link.Store.Find, lookup)
	if err != nil {
		return err
	}
	timers := make(map[string]*timer, len(found))
	for _, stored := range found {
		timers[stored.Key] = readTimer(stored)
	}
	var changes []store.Change
	var changed []string
	for i, name := range names {
		change, again := m.decide(name, timers[lookup.Keys[i]], keys[name])
		if keys[name].again = again; len(change.Edits)+len(change.Inserts) == 0 {
			delete(keys, name)
			continue
		}
		changes, changed = append(changes, change), append(changed, name)
	}
	if len(changes) == 0 {
		return nil
	}
	outcomes, err := outage.Call(ctx, m.link, m.link.Store.Apply, changes)
	for i, outcome := range outcomes {
		if s := keys[changed[i]]; !outcome.Stale && outcome.Holders == nil && !s.again {
			if delete(keys, changed[i]); s.ttl >= 0 {
				m.expect(s.after + store.Time(min(s.ttl, 1000)))
			}
		}
	}
	return err
}
