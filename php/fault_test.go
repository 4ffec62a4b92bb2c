//go:build unix

package php_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/internal/testenv"
)

func TestJobThatEchoesWarnsExitsOrDiesAffectsOnlyItself(t *testing.T) {
	on(t, frameworks(), mainBackends, func(s *site) {
		s.push(
			`echo "stray 0\n{}\n", str_repeat("x", 1 << 20); fwrite(STDERR, "on stderr"); ob_start(); echo "buffered"; note("echo")`,
			`note("warn", $job->attempts()); trigger_error("careful", E_USER_WARNING)`,
			`note("exit", $job->attempts()); exit(3)`,
			`note("fatal", $job->attempts()); ini_set("memory_limit", "64M"); str_repeat("x", 1 << 30)`,
			`note("killed", $job->attempts()); posix_kill(getmypid(), SIGKILL)`,
			`note("done first"); $job->delete(); exit`,
			`note("last")`)
		has(s, s.drain("--tries=2"), "stray 0", "on stderr", "buffered")
		testenv.Equal(s, "runs", slices.Sorted(slices.Values(s.notes())), // on Redis, those released in one second have no order
			[]string{"done first", "echo", "exit 1", "exit 2", "fatal 1", "fatal 2", "killed 1", "killed 2", "last", "warn 1", "warn 2"})
		s.failures("careful", "the job called exit", "Allowed memory size", "signal: killed")
	})
}

func TestWhatAJobForksOrLeavesInTheBackgroundIsLeftAlone(t *testing.T) {
	on(t, frameworks(), oneBackend, func(s *site) {
		s.push(
			`foreach ([true, false] as $exits) { if (!$child = pcntl_fork()) { $exits and exit; return; } pcntl_waitpid($child, $status); } note("parent")`,
			`exec("(while [ -d . -a ! -e go ]; do sleep 0.05; done; echo background >> notes) >/dev/null 2>&1 &")`)
		s.drain("--tries=3")
		s.write("go", "")
		s.await("background")
		s.noted("parent", "background")
		s.failures()
	})
}

func TestTablesLockedForLongerThanErrandsOwnLeaseEndNoJob(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for 17 s")
	}
	on(t, []framework{laravel}, oneBackend, func(s *site) {
		s.push(`note("start"); await_file("go"); note("end")`)
		s.ours()
		s.await("start")
		backup, err := s.db.Conn(s.Context())
		must(s, err)
		for _, statement := range []string{"LOCK TABLES " + s.prefix + "jobs READ", "DO SLEEP(17)", "UNLOCK TABLES"} {
			_, err := backup.ExecContext(s.Context(), statement)
			must(s, err)
		}
		must(s, backup.Close())
		s.write("go", "")
		s.awaitEmpty()
		s.noted("start", "end")
	})
}

func TestTimeoutEndsAJobAndWhatItStarted(t *testing.T) {
	on(t, frameworks(), oneBackend, func(s *site) {
		for _, php := range []string{"php", "php -d disable_functions=pcntl_signal"} {
			s.write("notes", "")
			s.push(`note("slow"); exec("sleep 8; echo late >> notes")`, `note("next")`)
			s.drain("--timeout=1", "--tries=1", "--php", php)
			s.noted("slow", "next")
		}
		testenv.Equal(s, "failed jobs", len(s.jobs("--state", "failed")), 2)
	})
}

// processes counts the different notes, which are process IDs.
func (s *site) processes() int { return len(slices.Compact(s.notes())) }

func TestProcessThatLeaksIsReplacedBetweenJobs(t *testing.T) {
	on(t, frameworks(), oneBackend, func(s *site) {
		s.pushNumbered(6, `$GLOBALS["leak"][] = str_repeat("x", 40 << 20); note(getmypid())`)
		s.drain("--memory=80")
		testenv.Equal(s, "runs and processes", []int{len(s.notes()), s.processes()}, []int{6, 3})
	})
}

func TestBookkeepingAndLaterJobsDoNotFollowATenantsDatabase(t *testing.T) {
	on(t, frameworks(), mainBackends, func(s *site) {
		push := func() {
			s.push(`use_tenant()`, `note(database_name())`, `use_tenant(); throw new \Exception("in a tenant")`, `note(database_name())`)
		}
		push()
		s.drain("--tries=1")
		push()
		s.drain("--tries=1", "--keep-switched")
		s.noted("main", "main", "tenant", "tenant")
		s.failures("in a tenant", "in a tenant")
		testenv.Equal(s, "jobs left", s.size(), 0)
	})
}

func TestTransactionLeftOpenSwallowsNoOtherJobsWork(t *testing.T) {
	on(t, frameworks(), []string{"mysql", "sqlite"}, func(s *site) {
		insert := func(id string) string {
			return `query("INSERT INTO ` + s.prefix + `job_batches (id) VALUES ('` + id + `')");`
		}
		s.push(`begin();`+insert("lost"), `begin();`+insert("thrown")+`throw new \Exception("no")`, insert("kept"))
		s.drain("--tries=1")
		testenv.Equal(s, "rows", s.column(`SELECT id FROM @job_batches`), []string{"kept"})
		s.failures("left a database transaction open", "Exception: no")
	})
}

func TestJobsOwnTransactionsOnSQLiteMeetNoOtherWriter(t *testing.T) {
	on(t, []framework{laravel}, []string{"sqlite"}, func(s *site) {
		table := s.prefix + "job_batches"
		s.pushNumbered(100, `app("db")->transaction(function () use ($i) {
			query("SELECT * FROM `+table+`"); usleep(3000); query("INSERT INTO `+table+` (id) VALUES ($i)");
		})`)
		s.drain()
		s.failures()
		testenv.Equal(s, "rows", len(s.column(`SELECT id FROM @job_batches`)), 100)
	})
}

func TestConnectionThatTheServerDroppedWhileIdleFailsNoJob(t *testing.T) {
	on(t, frameworks(), oneBackend, func(s *site) {
		s.push(`note(current(query("SELECT CONNECTION_ID()")[0]))`)
		s.ours("--sleep=60", "--tries=1")
		s.awaitEmpty()
		s.exec("KILL " + s.notes()[0])
		time.Sleep(1100 * time.Millisecond)
		s.push(`query("SELECT 1"); note("fine")`)
		s.await("fine")
	})
}

func TestCorruptPayloadIsFailedAndTheQueueMovesOn(t *testing.T) {
	on(t, []framework{laravel}, everyBackend, func(s *site) {
		s.console("run", `foreach (['{"job": ', '[]', '[]', '{"job": "App\\\\Gone", "data": [], "attempts": 0}'] as $payload) Queue::pushRaw($payload); push('note("behind")')`)
		s.ours("--tries=0")
		s.awaitEmpty()
		s.noted("behind")
		s.failures("not JSON", "names no class", "names no class", `App\Gone`)
	})
}

func TestEndlessTriesNeverRetryAtOnce(t *testing.T) {
	on(t, frameworks(), mainBackends, func(s *site) {
		s.push(`note($job->attempts()); throw new \Exception("no")`)
		s.drain("--tries=0")
		s.noted("1")
		testenv.Equal(s, "jobs left", s.size(), 1)
	})
}

func TestAttemptsPastWhatTheColumnHoldsAreStillCounted(t *testing.T) {
	on(t, frameworks(), oneBackend, func(s *site) {
		s.push(`note($job->attempts()); if ($job->attempts() < 258) $job->release()`)
		s.exec(`UPDATE @jobs SET attempts = 255`)
		s.drain("--tries=0")
		s.noted("256", "257", "258")
	})
}

func TestFailedJobWithNoPlaceInTheApplicationIsKeptAndCanBeRetried(t *testing.T) {
	on(t, frameworks(), mainBackends, func(s *site) {
		const code = `note($job->attempts()); if (!file_exists("mended")) throw new \Exception("no")`
		s.exec(`DROP TABLE @failed_jobs`)
		s.push(code)
		s.drain("--tries=2")
		s.set("keepFailed", false)
		s.push(code)
		s.drain("--tries=2")
		s.failures("Exception: no", "Exception: no")
		s.write("mended", "")
		has(s, s.finish(s.errand("jobs", "retry", "--all")), "retried 2 jobs")
		s.drain()
		s.noted("1", "2", "1", "2", "1", "1")
		testenv.Equal(s, "jobs", len(s.jobs()), 0)
	})
}

func TestBadInputNamesItsCauseAndTouchesNoJob(t *testing.T) {
	on(t, frameworks(), oneBackend, func(s *site) {
		s.push(`note("ran")`)
		refused := func(status int, want string, args ...string) {
			s.Helper()
			p := s.ours(args...)
			testenv.Equal(s, "exit status", p.Wait(), status)
			if has(s, p.Output.String(), want); strings.Contains(p.Output.String(), "s3cret") {
				s.Fatal(p.Output)
			}
		}
		refused(1, "neither the file artisan nor think", s.TempDir())
		refused(1, "no such file", "../nowhere")
		refused(1, "PHP cannot be started", "--php", "no-such-php")
		refused(1, `connection "nope"`, "nope")
		refused(2, "--tries", "--tries=many")
		refused(2, "named twice", "--queue=a,a")
		refused(2, "queue:listen", s.script, "queue:listen")

		s.set("connection", "sync")
		refused(1, "only database and redis are supported")
		s.set("connection", "database")

		config := s.settings["sql"].(map[string]any)
		wrong := maps.Clone(config)
		wrong["password"] = "s3cret"
		s.set("sql", wrong)
		refused(1, "Access denied")
		s.set("sql", config)

		s.exec(`ALTER TABLE @jobs ENGINE=MyISAM`)
		refused(1, "ENGINE=InnoDB")
		s.exec(`ALTER TABLE @jobs ENGINE=InnoDB, RENAME TO @moved`)
		refused(1, "doesn't exist")
		s.exec(`ALTER TABLE @moved RENAME TO @jobs`)

		s.write("helpers.php", "<?php this is no PHP")
		refused(1, "syntax error")

		s.noted()
		testenv.Equal(s, "attempts", s.column(`SELECT attempts FROM @jobs`), []string{"0"})
	})
}
