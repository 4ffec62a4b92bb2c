package expiry_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/errand/errand"
	"github.com/errand/errand/expiry"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/internal/testserver"
	"github.com/errand/errand/store"
	"github.com/errand/errand/store/memory"
)

func TestMain(m *testing.M) { os.Exit(testenv.Suite{M: m}.Run()) }

var (
	must    = testenv.Must
	expired = errand.NewTask[expiry.Key]("expired")
)

type counts = testenv.Counts

// shop is an application's Redis, and a store whose worker notes the keys that it gets.
type shop struct {
	*testenv.Client
	t      *testing.T
	server *testserver.Server
	redis  redis.UniversalClient
	url    string

	mu   sync.Mutex
	keys []string
}

func newShop(t *testing.T, st store.Store, config ...string) *shop {
	server := testenv.Own(t)(testserver.Redis(append(config, "enable-debug-command yes")...))
	s := &shop{Client: testenv.NewClient(t, st), t: t, server: server, redis: server.Client(), url: server.URL}
	t.Cleanup(func() { must(t, s.redis.Close()) })
	s.Start(expired.Handle(func(ctx context.Context, key expiry.Key) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.keys = append(s.keys, errand.JobFrom(ctx).Key); s.redis.Exists(ctx, key.Key).Val() > 0 && !strings.Contains(key.Key, "again") {
			t.Errorf("the job of %s ran before it expired", key.Key)
		}
		return nil
	}))
	return s
}

// subscribe returns when the subscriber hears notifications.
func (s *shop) subscribe(unsure expiry.Unsure) (stop func()) {
	before := s.subscribers()
	stop = s.Start(errand.With(expiry.Watch{URL: s.url, Match: "order:*", Task: expired, WhenUnsure: unsure}))
	testenv.Eventually(s.t, "the subscriber listens", func() bool { return s.subscribers() > before })
	return stop
}

func (s *shop) subscribers() int {
	client := s.server.Client()
	defer func() { must(s.t, client.Close()) }()
	return strings.Count(client.ClientList(s.t.Context()).Val(), "psub=1")
}

func (s *shop) set(key string, ttl time.Duration) {
	must(s.t, s.redis.Set(s.t.Context(), key, "", ttl).Err())
}

func (s *shop) ran() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.keys))
}

func TestExpiryMakesAJobAndDeletionOrPersistCallsItOff(t *testing.T) {
	testenv.OnEveryStore(t, func(t *testing.T, st store.Store) {
		s, ctx := newShop(t, st, "notify-keyspace-events El"), t.Context()
		s.set("order:before", time.Hour)
		s.subscribe("")
		long := "order:" + strings.Repeat("x", 600)
		for _, key := range []string{"order:paid", "order:kept", "order:later", "order:renamed", "order:\xff", long, "other:1"} {
			s.set(key, time.Hour)
		}
		s.Await(counts{Scheduled: 7})
		s.redis.Del(ctx, "order:paid")
		s.redis.Persist(ctx, "order:kept")
		s.redis.Expire(ctx, "order:later", 2*time.Hour)
		s.redis.Rename(ctx, "order:renamed", "archive:1")
		for _, key := range []string{"order:before", "order:\xff", long, "other:1"} {
			s.redis.PExpire(ctx, key, 100*time.Millisecond)
		}
		s.set("order:instant", time.Millisecond)
		s.Await(counts{Scheduled: 1, Done: 4})
		testenv.Equal(t, "keys", s.ran(), []string{"order:before", "order:instant", long, "order:\xff"})
		if due := s.List(errand.Filter{State: errand.Scheduled})[0].Due; time.Until(due) < 110*time.Minute {
			t.Errorf("the moved timer is due at %s", due)
		}
		flags := s.redis.ConfigGet(ctx, "notify-keyspace-events").Val()["notify-keyspace-events"]
		testenv.Equal(t, "flags", string(slices.Sorted(slices.Values([]byte(flags)))), "EKglx")
	})
}

func TestThreeSubscribersMakeOneJobAnExpiry(t *testing.T) {
	testenv.OnEveryStore(t, func(t *testing.T, st store.Store) {
		s := newShop(t, st)
		for range 3 {
			s.subscribe("")
		}
		var want []string
		for n := range 300 {
			want = append(want, fmt.Sprintf("order:%03d", n))
			s.set(want[n], time.Duration(1+n*n%400)*time.Millisecond)
		}
		s.Await(counts{Done: 300})
		for done := 301; done <= 303; done++ {
			s.set("order:again", 300*time.Millisecond)
			s.Await(counts{Done: done})
		}
		time.Sleep(1500 * time.Millisecond) // for a second job, or a doubt, to show
		testenv.Equal(t, "keys", s.ran(), append(want, "order:again", "order:again", "order:again"))
		testenv.Equal(t, "counts", s.Counts(), counts{Done: 303})
	})
}

func TestKeyThatVanishedWhileNobodyListenedIsHeldOrRun(t *testing.T) {
	for unsure, want := range map[expiry.Unsure]counts{"": {Failed: 2, Done: 1, Scheduled: 1}, expiry.Run: {Done: 3, Scheduled: 1}} {
		t.Run("when_unsure="+string(unsure), func(t *testing.T) {
			testenv.OnEveryStore(t, func(t *testing.T, st store.Store) {
				s, ctx := newShop(t, st), t.Context()
				must(t, s.redis.Do(ctx, "DEBUG", "SET-ACTIVE-EXPIRE", "0").Err())
				stop := s.subscribe(unsure)
				for _, key := range []string{"order:deleted", "order:expired", "order:unnoticed", "order:extended"} {
					s.set(key, 3*time.Second)
				}
				s.Await(counts{Scheduled: 4})
				stop()
				s.redis.Del(ctx, "order:deleted")
				s.redis.Expire(ctx, "order:extended", time.Hour)
				testenv.Eventually(t, "the key expires", func() bool { return s.redis.Exists(ctx, "order:expired").Val() == 0 })
				testenv.Eventually(t, "the subscriber is gone", func() bool { return s.subscribers() == 0 })
				s.subscribe(unsure)
				s.Await(want)
				for _, held := range s.List(errand.Filter{State: errand.Failed}) {
					if !strings.Contains(held.LastError(), "no subscriber was there") || held.Key == "order:unnoticed" {
						t.Errorf("%s is held with %q", held.Key, held.LastError())
					}
					must(t, s.Retry(ctx, held.ID))
				}
				s.Await(counts{Done: 3, Scheduled: 1})
				testenv.Equal(t, "keys", s.ran(), []string{"order:deleted", "order:expired", "order:unnoticed"})
			})
		})
	}
}

// Among a million other keys Redis takes minutes to notice an expiry. Here it never does by itself.
func TestJobComesAlthoughRedisDoesNotNoticeTheExpiry(t *testing.T) {
	testenv.OnEveryStore(t, func(t *testing.T, st store.Store) {
		s := newShop(t, st)
		must(t, s.redis.Do(t.Context(), "DEBUG", "SET-ACTIVE-EXPIRE", "0").Err())
		s.subscribe("")
		s.set("order:1", 300*time.Millisecond)
		s.Await(counts{Done: 1})
	})
}

func TestSubscriberCatchesUpAfterRedisRestarts(t *testing.T) {
	t.Parallel()
	s := newShop(t, memory.New(), "appendonly yes", "appendfsync always")
	s.subscribe("")
	s.set("order:1", time.Hour)
	s.Await(counts{Scheduled: 1})
	s.server.Crash()
	must(t, s.server.Start())
	testenv.Eventually(t, "Redis is back", func() bool { return s.redis.PExpire(t.Context(), "order:1", 3*time.Second).Val() })
	s.Await(counts{Done: 1})
}

func TestWhereConfigIsForbiddenAProbeFindsOut(t *testing.T) {
	t.Parallel()
	s := newShop(t, memory.New(), "rename-command CONFIG SECRET")
	s.Start(errand.With(expiry.Watch{URL: s.url, Match: "order:*", Task: expired}))
	testenv.Eventually(t, "it says what to set", func() bool {
		return strings.Contains(s.Log.String(), "add the flags Kgx to the server's setting notify-keyspace-events")
	})
	s.set("order:1", time.Hour)
	must(t, s.redis.Do(t.Context(), "SECRET", "SET", "notify-keyspace-events", "KA").Err())
	s.Await(counts{Scheduled: 1})
	s.redis.PExpire(t.Context(), "order:1", time.Millisecond)
	s.Await(counts{Done: 1})
}

func TestKeysOnEveryNodeOfACluster(t *testing.T) {
	t.Parallel()
	s := newShop(t, memory.New())
	nodes := testenv.RedisCluster(t)
	must(t, s.redis.Close())
	s.server, s.url, s.redis = nodes[2], nodes[0].URL, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{nodes[0].Address()}})
	s.subscribe("")
	s.subscribe("")
	for n := range 60 {
		s.set(fmt.Sprint("order:", n), time.Hour)
	}
	s.Await(counts{Scheduled: 60})
	for n := range 60 {
		s.redis.PExpire(t.Context(), fmt.Sprint("order:", n), time.Duration(n)*time.Millisecond+time.Millisecond)
	}
	s.Await(counts{Done: 60})
	testenv.Equal(t, "different keys", len(slices.Compact(s.ran())), 60)
}
