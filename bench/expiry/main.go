// Command expiry measures the expiry subscriber, with its timers on SQLite, beside Redis's bare
// notifications.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/errand/errand"
	"github.com/errand/errand/expiry"
	"github.com/errand/errand/internal/testserver"
	"github.com/errand/errand/store/sqlite"
)

func main() {
	server, err := testserver.Redis("notify-keyspace-events Kgx")
	if err == nil {
		err = measure(context.Background(), server)
		server.Close()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// arrivals notes how late each key's news comes. A key ends in its deadline.
type arrivals struct {
	mu     sync.Mutex
	millis []int64
}

func (a *arrivals) note(key string) {
	deadline, _ := strconv.ParseInt(key[strings.LastIndex(key, ":")+1:], 10, 64)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.millis = append(a.millis, time.Now().UnixMilli()-deadline)
}

// report waits up to 10 s for all n.
func (a *arrivals) report(what string, n int) {
	var got []int64
	for began := time.Now(); len(got) < n && time.Since(began) < 10*time.Second; time.Sleep(50 * time.Millisecond) {
		a.mu.Lock()
		got = slices.Sorted(slices.Values(a.millis))
		a.mu.Unlock()
	}
	if a.millis = nil; len(got) == 0 {
		fmt.Printf("%s: none of %d came\n", what, n)
		return
	}
	fmt.Printf("%s: %d of %d came, late by %d ms (p50) and %d ms (p99)\n", what, len(got), n, got[len(got)/2], got[len(got)*99/100])
}

// setKeys sets perTick keys every 10 ms.
func setKeys(ctx context.Context, client *redis.Client, prefix string, n, perTick int, ttl time.Duration) error {
	for i, began := 0, time.Now(); i < n; {
		time.Sleep(time.Until(began.Add(time.Duration(i/perTick) * 10 * time.Millisecond)))
		pipeline := client.Pipeline()
		for end := i + perTick; i < end; i++ {
			pipeline.Set(ctx, fmt.Sprint(prefix, i, ":", time.Now().Add(ttl).UnixMilli()), "", ttl)
		}
		if _, err := pipeline.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func measure(ctx context.Context, server *testserver.Server) error {
	const million = 1_000_000
	client := server.Client()
	st, err := sqlite.Open(ctx, filepath.Join(server.Dir, "errand.db"))
	if err = errors.Join(err, setKeys(ctx, client, "order:long:", million, 10_000, time.Hour)); err != nil {
		return err
	}
	var bare, jobs arrivals
	subscription := client.PSubscribe(ctx, "__keyspace@0__:bare:*")
	go func() {
		for message := range subscription.Channel() {
			if message.Payload == "expired" {
				bare.note(message.Channel)
			}
		}
	}()
	if err := setKeys(ctx, client, "bare:", 100, 1, time.Second); err != nil {
		return err
	}
	bare.report("bare notifications among 1,000,000 keys, within 10 s", 100)

	c, task := errand.New(st), errand.NewTask[expiry.Key]("expired")
	go func() {
		log.Fatal(c.Run(ctx, errand.With(expiry.Watch{URL: server.URL, Match: "order:*", Task: task}),
			task.Handle(func(_ context.Context, key expiry.Key) error { jobs.note(key.Key); return nil })))
	}()
	var memory runtime.MemStats
	for began, mirrored := time.Now(), 0; mirrored < million; time.Sleep(2 * time.Second) {
		stats, err := c.Stats(ctx)
		if err != nil {
			return err
		}
		if runtime.ReadMemStats(&memory); len(stats) > 0 {
			mirrored = stats[0].Scheduled
		}
		fmt.Printf("catching up: %d keys after %.0f s, with a heap of %d MB\n", mirrored, time.Since(began).Seconds(), memory.HeapSys>>20)
	}
	if err := setKeys(ctx, client, "order:few:", 100, 1, time.Second); err != nil {
		return err
	}
	jobs.report("jobs among 1,000,000 keys", 100)
	if err := setKeys(ctx, client, "order:many:", 100_000, 100, time.Second); err != nil {
		return err
	}
	jobs.report("jobs of 10,000 keys a second, for 10 s", 100_000)
	return nil
}
