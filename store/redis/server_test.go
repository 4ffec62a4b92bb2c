package redis_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/internal/testserver"
	"github.com/errand/errand/store"
	"github.com/errand/errand/store/redis"
	"github.com/errand/errand/store/storetest"
)

func start(t *testing.T, config ...string) (*testserver.Server, *goredis.Client) {
	server := testenv.Own(t)(testserver.Redis(config...))
	admin := server.Client()
	t.Cleanup(func() { must(t, admin.Close()) })
	return server, admin
}

func client(t *testing.T, url string) *testenv.Client {
	return testenv.NewClient(t, testenv.Open(t, url))
}

func works(t *testing.T, c *testenv.Client) {
	t.Helper()
	flow := testenv.StartFlow(t, c)
	flow.Moves(20)
	flow.Finish()
	testenv.Equal(t, "log", c.Log.String(), "")
}

func refused(t *testing.T, url, want string) {
	t.Helper()
	if _, err := redis.Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("%v; want an error with %q", err, want)
	}
}

func TestFullMemoryRefusesPushesAndWorkersStillDrain(t *testing.T) {
	t.Parallel()
	server, admin := start(t, "maxmemory 8mb")
	c, accepted := client(t, server.URL), 0
	job := errand.Request{Task: "t", Payload: []byte(`"` + strings.Repeat("x", 500) + `"`), Tries: 2}
	for ; ; accepted += 100 {
		if _, err := c.Push(t.Context(), slices.Repeat([]errand.Request{job}, 100)...); err != nil {
			break
		}
	}
	must(t, admin.ConfigSet(t.Context(), "maxmemory", "1mb").Err()) // so that it stays full
	for _, job.Key = range []string{"", "k"} {
		if _, err := c.Push(t.Context(), job); err == nil || !strings.Contains(err.Error(), "memory is full") {
			t.Fatal(err)
		}
	}
	worker := client(t, server.URL)
	testenv.Equal(t, "counts when full", worker.Counts(), testenv.Counts{Ready: accepted})
	worker.Drain(errand.HandleAny(func(_ context.Context, job *errand.Job) error {
		return map[int]error{1: errors.New("the first try fails")}[job.Attempt]
	}, errand.Backoff(0)))
	testenv.Equal(t, "counts when drained", c.Counts(), testenv.Counts{Done: accepted})
	testenv.Equal(t, "keys of jobs that are left", admin.Exists(t.Context(), "{errand}:jobs", "{errand}:stamps", "{errand}:keys", "{errand}:lanes").Val(), 0)
}

func TestResentPushIsAnsweredAlthoughMemoryHasFilledMeanwhile(t *testing.T) {
	t.Parallel()
	server, admin := start(t)
	link, err := testserver.NewProxy(server.URL)
	must(t, err)
	t.Cleanup(link.Close)
	c := client(t, link.URL)
	c.Add(errand.Request{Task: "t", Key: "first"})
	var lost atomic.Bool
	link.LoseReplies(func([]byte) func() {
		if lost.Swap(true) {
			return nil
		}
		return func() { admin.ConfigSet(t.Context(), "maxmemory", "1") }
	})
	c.Add(errand.Request{Task: "t", Key: "second"})
	testenv.Equal(t, "counts", c.Counts(), testenv.Counts{Ready: 2})
}

func TestEvictionPolicyThatCanTakeJobsIsRefused(t *testing.T) {
	t.Parallel()
	server, admin := start(t, "maxmemory-policy allkeys-lru", `rename-command CONFIG "SECRET"`)
	refused(t, server.URL, "allkeys-lru can delete jobs; set maxmemory-policy")
	must(t, admin.Do(t.Context(), "SECRET", "SET", "maxmemory-policy", "volatile-lru").Err())
	works(t, client(t, server.URL))
}

func TestWorkGoesOnWhenScriptsAreForgotten(t *testing.T) {
	t.Parallel()
	server, admin := start(t)
	st, err := redis.Wrap(t.Context(), admin)
	must(t, err)
	flows := []*testenv.Flow{testenv.StartFlow(t, testenv.NewClient(t, st)), testenv.StartFlow(t, client(t, "redis:///3?socket="+server.Dir+"/redis.sock"))}
	for _, flow := range flows {
		flow.Moves(20)
		must(t, admin.ScriptFlush(t.Context()).Err())
		flow.Moves(20)
		flow.Finish()
	}
}

func TestUserWithFewRights(t *testing.T) {
	t.Parallel()
	const rights = "on >p@ss/w#rd? ~{errand}:* resetchannels +@scripting +@hash +@sortedset +get +set +exists +time +ping +select"
	server, _ := start(t, `user default on nopass ~* +ping`, "user worker "+rights, "user lacking "+rights+" -hsetnx")
	works(t, client(t, "redis://worker:p@ss/w#rd?@"+server.Address()+"/1"))
	works(t, client(t, "redis://worker:p%40ss%2Fw%23rd%3F@"+server.Address()+"/2"))
	refused(t, "redis://lacking:p@ss/w#rd?@"+server.Address(), "needs the command HSETNX")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(nil) // for its certificate, which is valid for 127.0.0.1
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	must(t, err)
	file, port := filepath.Join(t.TempDir(), "both.pem"), testserver.FreePort()
	must(t, os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	start(t, fmt.Sprint("tls-port ", port), "tls-cert-file "+file, "tls-key-file "+file, "tls-auth-clients no")
	url := fmt.Sprint("rediss://127.0.0.1:", port)
	refused(t, url, "certificate")
	works(t, client(t, url+"?ca="+file))
}

func TestCorruptBodyIsSetAside(t *testing.T) {
	t.Parallel()
	server, admin := start(t)
	c := client(t, server.URL)
	torn, gone := c.Add(errand.Request{Task: "t"}), c.Add(errand.Request{Task: "t"})
	c.Add(errand.Request{Task: "t"})
	must(t, errors.Join(admin.HSet(t.Context(), "{errand}:jobs", torn, "\xff\xff\xff\xff\x00\xff").Err(), admin.HDel(t.Context(), "{errand}:jobs", gone).Err()))
	c.Drain(errand.HandleAny(func(context.Context, *errand.Job) error { return nil }))
	testenv.Equal(t, "counts", c.Counts(), testenv.Counts{Failed: 2, Done: 1})
	if text := c.Get(torn).LastError() + c.Get(gone).LastError(); strings.Count(text, "corrupt") != 2 {
		t.Fatal(text)
	}
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	master, admin := start(t, "repl-diskless-sync-delay 0")
	start(t, fmt.Sprint("replicaof 127.0.0.1 ", master.Port))
	testenv.Eventually(t, "the replica follows", func() bool { return strings.Contains(admin.Info(t.Context()).Val(), "state=online") })
	sentinel := testenv.Own(t)(testserver.Sentinel(master))
	refused(t, sentinel.URL, "name its master")
	c := client(t, "redis://"+sentinel.Address()+"?master=main")
	watcher := goredis.NewSentinelClient(&goredis.Options{Addr: sentinel.Address()})
	testenv.Eventually(t, "the Sentinel knows the replica", func() bool {
		replicas := watcher.Replicas(t.Context(), "main").Val()
		return len(replicas) == 1 && replicas[0]["master-link-status"] == "ok"
	})
	must(t, watcher.Close())

	proceed := make(chan struct{})
	c.Start(errand.Concurrency(5), errand.HandleAny(func(context.Context, *errand.Job) error { <-proceed; return nil }))
	c.Add(slices.Repeat([]errand.Request{{Task: "t"}}, 100)...)
	c.Await(testenv.Counts{Running: 5, Ready: 95})
	must(t, admin.Set(t.Context(), "barrier", "", 0).Err())
	testenv.Equal(t, "replicas that have it all", admin.Wait(t.Context(), 1, 0).Val(), 1)
	master.Crash()
	close(proceed)
	testenv.Eventually(t, "pushes are accepted", func() bool { _, err := c.Push(t.Context(), errand.Request{Task: "t"}); return err == nil })
	c.Await(testenv.Counts{Done: 101})
}

func TestClusterOfThree(t *testing.T) {
	t.Parallel()
	nodes := testenv.RedisCluster(t)
	stores := 0
	storetest.Run(t, func(t *testing.T) store.Store {
		stores++
		return testenv.Open(t, fmt.Sprint(nodes[stores%3].URL, "?namespace=n", stores))
	})
	for _, node := range nodes {
		admin := node.Client()
		if admin.DBSize(t.Context()).Val() == 0 {
			t.Error("a node holds no namespace")
		}
		must(t, admin.Close())
	}
	works(t, client(t, "redis://"+nodes[0].Address()+","+nodes[1].Address()))
}
