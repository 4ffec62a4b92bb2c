package storetest

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

func bytesComeBackExactly(s subject) {
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	for i, value := range [][]byte{every, nil, []byte(`{"b": 9007199254740993, "a": [], "c": 1.0}` + "\r\n"), []byte(`'"\?$1{jobs}`)} {
		name := "n" + string(value)
		s.apply(store.Change{
			Inserts: []store.Insert{{ID: id(i), Lane: name, Due: store.At(past), Key: name, Meta: value, Payload: value}},
			Writes:  []store.Write{{Name: name, Value: value}},
		})
		same(s, "claimed job", s.claimOne(time.Hour, name),
			store.Job{ID: id(i), State: store.Running, Lane: name, Due: past, Rev: 1, Claims: 1, Key: name, Meta: value, Payload: value})
		same(s, "record", s.records(name)[0].Value, value)
	}
}

func namesCompareAsExactBytes(s subject) {
	names := []string{"cafe", "Cafe", "café", "cafe ", "cafe\x00", "cafe\u0301"}
	for i, name := range names {
		outcome := s.apply(store.Change{
			Inserts: []store.Insert{{ID: id(i), Lane: name, Key: name}},
			Writes:  []store.Write{{Name: name, Guarded: true}},
		})
		same(s, fmt.Sprintf("outcome for %q", name), outcome, []store.Outcome{{}})
	}
	same(s, "lanes", len(s.survey().Lanes), len(names))
	same(s, "records with a prefix", len(s.records("cafe")), 4)
}

func largestValuesFit(s subject) {
	job := store.Insert{
		ID: strings.Repeat("Z", 32), Lane: strings.Repeat("l", 1024), Key: strings.Repeat("k", 512),
		Meta: bytes.Repeat([]byte("m"), 1<<17), Payload: bytes.Repeat([]byte("p"), 16<<20),
	}
	record := strings.Repeat("\xff", 512)
	s.apply(store.Change{Inserts: []store.Insert{job}, Writes: []store.Write{{Name: record}}})
	got := s.claimOne(time.Hour, job.Lane)
	if got.ID != job.ID || got.Key != job.Key || !bytes.Equal(got.Meta, job.Meta) || !bytes.Equal(got.Payload, job.Payload) {
		s.Fatalf("got back %d bytes of key, %d of metadata and %d of payload", len(got.Key), len(got.Meta), len(got.Payload))
	}
	same(s, "record name", s.records("")[0].Name, record)
}

func nothingIsClaimedEarly(s subject) {
	const wait = 20*time.Millisecond + 500*time.Microsecond
	for i := range 5 {
		began := time.Now()
		s.insert(store.Insert{ID: id(i), Lane: "a", Due: store.After(wait)})
		job := s.claimOne(time.Hour, "a")
		if waited := time.Since(began); waited < wait {
			s.Fatalf("claimed after %s of %s", waited, wait)
		}
		if now := s.survey().Now; now < job.Due {
			s.Fatalf("claimed before %d, and due at %d", now, job.Due)
		}
	}
}

func formerHolderChangesNothing(s subject) {
	s.insert(numbered(1, "a")...)
	first := s.claimOne(time.Millisecond, "a")
	second := s.claimOne(time.Hour, "a")
	same(s, "revision and claims", []int{int(second.Rev), second.Claims}, []int{2, 2})
	before := s.find(first.ID)
	for _, edit := range []store.Edit{first.Delete(), first.Renew(store.At(past)), first.Move(store.Failed, store.When{})} {
		same(s, "the former holder's edit", s.edit(edit), store.Outcome{Stale: true})
	}
	same(s, "the job", s.find(first.ID), before)
	same(s, "the holder's edit", s.edit(second.Delete()), store.Outcome{})
}

func repeatedRequestTakesEffectOnce(s subject) {
	push := store.Insert{ID: id(1), Lane: "a", Key: "k"}
	same(s, "pushes", []store.Outcome{s.insert(push), s.insert(push)}, []store.Outcome{{}, {}})
	job := s.claimOne(time.Hour, "a")
	plain := store.Insert{ID: id(2), Lane: "b", Due: store.At(future)}
	same(s, "plain pushes", []store.Outcome{s.insert(plain), s.insert(plain, store.Insert{ID: job.ID, Lane: "b", Due: plain.Due})}, []store.Outcome{{}, {}})
	same(s, "jobs in the second lane", s.survey().Lanes[0].Total, 1)
	s.edit(s.find(plain.ID)[0].Delete())
	renew := job.Renew(store.At(future))
	same(s, "renewals", []store.Outcome{s.edit(renew), s.edit(renew)}, []store.Outcome{{}, {}})
	finish := store.Change{Edits: []store.Edit{job.Delete()}, Writes: []store.Write{{Name: "count"}}}
	same(s, "results", append(s.apply(finish), s.apply(finish)...), []store.Outcome{{}, {Stale: true}})
	same(s, "count", s.records("count")[0].Rev, 1)
	same(s, "lanes", s.survey().Lanes, nil)
}

func staleChangeLeavesNoTrace(s subject) {
	s.insert(numbered(2, "a")...)
	jobs := s.find(id(0), id(1))
	outcomes := s.apply(
		store.Change{
			Edits:   []store.Edit{jobs[0].Delete()},
			Inserts: []store.Insert{{ID: id(2), Lane: "a"}},
			Writes:  []store.Write{{Name: "count"}, {Name: "absent", Guarded: true, Rev: 7}},
		},
		store.Change{Edits: []store.Edit{jobs[1].Delete()}},
	)
	same(s, "outcomes", outcomes, []store.Outcome{{Stale: true}, {}})
	same(s, "jobs", s.find(id(0), id(1), id(2)), jobs[:1])
	same(s, "records", s.records(""), nil)
}

func manyLanesMergeInDueOrder(s subject) {
	const lanes, jobs = 150, 600
	inserts, names := numbered(jobs, ""), make([]string, lanes)
	for i := range inserts {
		names[i*7%lanes] = fmt.Sprint("lane", i*7%lanes)
		inserts[i].Lane, inserts[i].Due = names[i*7%lanes], store.At(past+store.Time(i/3))
	}
	s.insert(inserts...)
	for next := 0; next < jobs; {
		claimed := s.claim(claimOf(200, time.Hour, names...))
		same(s, "jobs in a claim", len(claimed), 200)
		for _, job := range claimed {
			same(s, "next job", job.ID, id(next))
			next++
		}
	}
}

func largeBatches(s subject) {
	const n = 20_000
	inserts := numbered(n, "a")
	for i := range inserts {
		inserts[i].Key = inserts[i].ID
	}
	s.insert(inserts...)
	jobs := s.claim(claimOf(n, time.Hour, "a"))
	same(s, "claimed", len(jobs), n)
	changes := make([]store.Change, n)
	for i := range jobs {
		changes[i].Edits = []store.Edit{jobs[i].Delete()}
		if i%2 == 0 {
			changes[i].Edits[0] = jobs[i].Move(store.Failed, store.At(past))
		}
	}
	same(s, "outcomes", s.apply(changes...), make([]store.Outcome, n))
	same(s, "lanes", s.survey().Lanes, []store.Lane{{State: store.Failed, Name: "a", Head: past, Total: n / 2, Due: n / 2}})
}

func recordsAge(s subject) {
	began := time.Now()
	s.apply(store.Change{Writes: []store.Write{{Name: "r"}}})
	time.Sleep(20 * time.Millisecond)
	if age := s.records("r")[0].Age(); age < 19*time.Millisecond || age > time.Since(began)+time.Millisecond {
		s.Fatalf("the record is %s old after %s", age, time.Since(began))
	}
}

func watcherHearsOfAnInsert(s subject) {
	ctx, stop := context.WithCancel(s.Context())
	woken := wake.NewSignal()
	var watcher sync.WaitGroup
	watcher.Go(func() { s.store.Watch(ctx, woken.Send) })
	defer watcher.Wait()
	defer stop()
	// The watch may start after the first inserts.
	for i := range 1000 {
		s.insert(store.Insert{ID: id(i), Lane: "a"})
		select {
		case <-woken:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
	s.Fatal("the watcher was never woken")
}
