//go:build unix

package php_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/internal/testserver"
)

func (s *site) pushNumbered(n int, code string) {
	s.console("run", fmt.Sprintf(`for ($i = 0; $i < %d; $i++) push("\$i = $i;" . %s)`, n, literal(code)))
}

// runs counts the notes by their first word.
func (s *site) runs() map[string]int {
	runs := map[string]int{}
	for _, note := range s.notes() {
		runs[strings.Fields(note)[0]]++
	}
	return runs
}

func TestStockWorkersAndOursShareAQueueAndEachJobRunsOnce(t *testing.T) {
	on(t, frameworks(), []string{"mysql", "postgres", "redis"}, func(s *site) {
		jobs := map[bool]int{false: 10_000, true: 1000}[testing.Short() || testenv.Race]
		// No worker gets past its first job until all four have one.
		s.pushNumbered(jobs, `note($i, getenv("ERRAND_REPLY") ? "ours" : "stock", $job->attempts()); await_file("go")`)
		s.stock()
		s.stock()
		s.ours("--quiet")
		s.ours("--quiet")
		testenv.Eventually(s, "all four work", func() bool { return len(s.notes()) == 4 })
		s.write("go", "")
		s.awaitEmpty()
		all := strings.Join(s.notes(), "\n") + "\n"
		stock, ours := strings.Count(all, "stock 1\n"), strings.Count(all, "ours 1\n")
		s.Logf("stock ran %d, and ours %d", stock, ours)
		testenv.Equal(s, "jobs, runs, and first attempts", []int{len(s.runs()), len(s.notes()), stock + ours}, []int{jobs, jobs, jobs})
		testenv.Equal(s, "both took more than their first", min(stock, ours) > 2, true)
	})
}

func TestJobThatLastsThreeReservationsRunsOnce(t *testing.T) {
	on(t, frameworks(), everyBackend, func(s *site) {
		s.set("retryAfter", 2)
		s.push(`note("start"); sleep(7); note("end")`)
		s.ours()
		s.await("start")
		if !s.old() || !strings.HasSuffix(s.Name(), "sqlite") { // there it sends FOR UPDATE, and never ends its transaction
			s.stock("--tries=5")
		}
		s.ours("--tries=5")
		s.awaitEmpty()
		s.noted("start", "end")
	})
}

func TestKilledWorkerLosesNoJobAndChargesNoAttempt(t *testing.T) {
	on(t, frameworks(), everyBackend, func(s *site) {
		const jobs = 300
		s.pushNumbered(jobs, `note($i, $job->attempts()); if ($i == 200) await_file("go")`)
		killed := s.ours("--lease=2")
		s.await("200 1")
		killed.Kill()
		s.write("go", "")
		s.ours("--tries=1")
		s.awaitEmpty()
		testenv.Equal(s, "jobs that ran, and runs of the interrupted one", []int{len(s.runs()), s.runs()["200"]}, []int{jobs, 2})
		testenv.Equal(s, "a second attempt", slices.ContainsFunc(s.notes(), func(note string) bool { return !strings.HasSuffix(note, " 1") }), false)
		s.failures()
	})
}

func TestStockWorkerFinishesWhatOursHeldWhenItWasKilled(t *testing.T) {
	on(t, frameworks(), mainBackends, func(s *site) {
		s.push(`note("run"); await_file("go"); note("end")`)
		killed := s.ours("--lease=2")
		s.await("run")
		killed.Kill()
		s.stock()
		testenv.Eventually(s, "it runs again", func() bool { return len(s.notes()) == 2 })
		s.write("go", "")
		s.awaitEmpty()
		s.noted("run", "run", "end")
	})
}

func TestWorkerOutlivesAnOutageOfTheQueuesServer(t *testing.T) {
	testenv.OnEveryServer(t, func(t *testing.T, e *testenv.Engine) {
		server := testenv.Own(t)(e.Start())
		s := newSite(t, laravel, e.Name, server.URL)
		s.push(`query("SELECT 1"); note("before")`)
		server.Crash()
		worker := s.ours()
		testenv.Eventually(t, "it says that it waits", func() bool { return strings.Contains(worker.Output.String(), "until this is mended") })
		must(t, server.Start())
		s.await("before")
		s.awaitEmpty()
		server.Crash()
		testenv.Eventually(t, "it notices", func() bool { return strings.Contains(worker.Output.String(), "keeps trying") })
		must(t, server.Start())
		s.push(`query("SELECT 1"); note("after")`)
		s.await("after")
	})
}

func TestLostRepliesLoseAndRepeatNoJob(t *testing.T) {
	testenv.OnEveryServer(t, func(t *testing.T, e *testenv.Engine) {
		link, err := testserver.NewProxy(e.Address(t))
		must(t, err)
		t.Cleanup(link.Close)
		s := newSite(t, laravel, e.Name, link.URL)
		s.pushNumbered(200, `note("$i/" . $job->attempts()); usleep(3000); if ($job->attempts() == 1) $job->release()`)
		s.ours("--tries=2", "--lease=3")
		s.await("0/1")
		var requests atomic.Int64
		link.LoseReplies(func([]byte) func() { return map[bool]func(){true: func() {}}[requests.Add(1)%23 == 0] })
		testenv.Eventually(t, "all have run twice", func() bool { return len(s.runs()) == 400 })
		link.LoseReplies(func([]byte) func() { return nil })
		s.awaitEmpty()
		testenv.Equal(t, "runs, and whether replies were lost", []any{len(s.notes()), requests.Load() > 46}, []any{400, true})
	})
}
