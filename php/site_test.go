//go:build unix

package php_test

import (
	"cmp"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/address"
	"github.com/errand/errand/internal/cli"
	"github.com/errand/errand/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.ServeRoles(map[string]func([]string) int{"errand": cli.Main})
	os.Exit(testenv.Suite{M: m}.Run())
}

var must = testenv.Must

// framework is the application in testdata/laravel, or a ThinkPHP application with think-queue whose
// folder ERRAND_TEST_THINKPHP lists. That is copied, and gets the jobs of testdata/thinkphp.
type framework struct {
	name, skeleton string
}

var laravel = framework{name: "laravel"}

func thinkPHPs() (all []framework) {
	for _, dir := range filepath.SplitList(os.Getenv("ERRAND_TEST_THINKPHP")) {
		all = append(all, framework{filepath.Base(dir), dir})
	}
	return all
}

func frameworks() []framework { return append(thinkPHPs(), laravel) }

func exists(path ...string) bool { _, err := os.Stat(filepath.Join(path...)); return err == nil }

// old reports whether it is ThinkPHP 5.
func (f framework) old() bool { return f != laravel && exists(f.skeleton, "application") }

// site is an application with an empty queue.
type site struct {
	testing.TB
	framework
	dir, script, prefix string
	settings            map[string]any
	db                  *sql.DB
	redis               *redis.Client
}

var (
	everyBackend = []string{"mysql", "postgres", "sqlite", "redis"}
	mainBackends = []string{"mysql", "redis"}
	oneBackend   = []string{"mysql"}
)

// postgresFunctions is what ThinkPHP needs in a PostgreSQL database. Older versions have no such file.
const postgresFunctions = "vendor/topthink/think-orm/src/db/connector/pgsql12.sql"

var functionsMade sync.Once

// on runs test in parallel for each framework and each place of its queue.
func on(t *testing.T, all []framework, backends []string, test func(*site)) {
	t.Parallel()
	if len(all) == 0 {
		t.Skip("SKIPPED, NOT CHECKED: ERRAND_TEST_THINKPHP names no application")
	}
	for _, f := range all {
		for _, backend := range backends {
			if f != laravel && backend == "postgres" && !exists(f.skeleton, postgresFunctions) {
				continue
			}
			t.Run(f.name+"/"+backend, func(t *testing.T) {
				t.Parallel()
				test(newSite(t, f, backend, ""))
			})
		}
	}
}

// newSite uses the shared server of the backend, unless url names another.
func newSite(t testing.TB, f framework, backend, url string) *site {
	if err := exec.Command(testenv.Program(t, "php"), "-r", `require getenv('ERRAND_TEST_LARAVEL') ?: 'Illuminate/autoload.php'; new Redis;`).Run(); err != nil && f == laravel {
		testenv.Missing(t, "Laravel or the Redis extension is not installed: %v", err)
	}
	s := &site{TB: t, framework: f, dir: filepath.Join(t.TempDir(), "shop"), script: "artisan", prefix: "t" + strings.ToLower(rand.Text()[:8]) + "_"}
	s.settings = map[string]any{
		"prefix": s.prefix, "queue": s.prefix + "q", "retryAfter": 90, "keepFailed": true, "events": false,
		"connection": "database", "redis": map[string]any{"host": "127.0.0.1", "port": 0, "database": 0},
	}
	s.install()
	if engine := map[string]*testenv.Engine{"mysql": testenv.MySQL, "postgres": testenv.Postgres, "redis": testenv.Redis}[backend]; engine != nil && url == "" {
		url = engine.Address(t)
	}
	s.connect(backend, url)
	s.set("", nil)
	return s
}

func (s *site) install() {
	must(s, os.CopyFS(s.dir, os.DirFS(cmp.Or(s.skeleton, "testdata/laravel"))))
	s.write("helpers.php", read(s, "testdata/helpers.php"))
	if s.framework == laravel {
		must(s, errors.Join(os.MkdirAll(s.path("bootstrap/cache"), 0o777), os.MkdirAll(s.path("storage/framework/cache"), 0o777)))
		return
	}
	s.script = "think"
	app, commands, list := "app", "config/console.php", `['commands' => ['run' => 'app\command\Run']]`
	configs := map[string]string{"queue.php": "config/queue.php", "database.php": "config/database.php"}
	if s.old() {
		app, commands, list = "application", "application/command.php", `['app\command\Run']`
	}
	if !exists(s.dir, "config") {
		configs = map[string]string{"queue.php": "application/extra/queue.php", "database.php": "application/database.php"}
	}
	s.write(commands, "<?php return "+list+";")
	for from, to := range configs {
		s.write(to, strings.ReplaceAll(read(s, "testdata/thinkphp/config/"+from), "APP_DIR", strconv.Quote(s.dir)))
	}
	sources, _ := filepath.Glob("testdata/thinkphp/[jc]o[bm]*/*.php")
	for _, source := range append(sources, "testdata/thinkphp/functions.php") {
		s.write(app+strings.TrimPrefix(source, "testdata/thinkphp"), read(s, source))
	}
}

// connect makes the tables. Beside Redis, those are in SQLite.
func (s *site) connect(backend, url string) {
	id, tiny := "INTEGER PRIMARY KEY AUTOINCREMENT", "SMALLINT"
	s.settings["sql"] = map[string]any{"driver": "sqlite", "database": s.path("shop.sqlite")}
	var err error
	u, _ := address.Parse(url)
	switch host, port := hostAndPort(u); backend {
	case "mysql", "postgres":
		s.db, _ = testenv.OpenDB(s, url)
		config := map[string]any{"driver": "pgsql", "host": host, "port": port, "database": u.Database, "username": u.User, "password": u.Password}
		if id, s.settings["sql"] = "BIGSERIAL PRIMARY KEY", config; backend == "mysql" {
			id, tiny, config["driver"], config["charset"] = "BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY", "TINYINT UNSIGNED", "mysql", "utf8mb4"
		}
	case "redis":
		s.settings["connection"], s.settings["redis"] = "redis", map[string]any{"host": host, "port": port, "database": 3}
		s.redis = redis.NewClient(&redis.Options{Addr: u.Host, DB: 3})
		s.Cleanup(func() { must(s, s.redis.Close()) })
		fallthrough
	default:
		s.db, err = sql.Open("sqlite", "file:"+s.path("shop.sqlite")+"?_pragma=busy_timeout(10000)&_pragma=synchronous(OFF)")
		must(s, err)
		s.Cleanup(func() { must(s, s.db.Close()) })
	}
	if s.framework != laravel && backend == "postgres" {
		functionsMade.Do(func() { s.exec(read(s, s.path(postgresFunctions))) })
	}
	times, failed := "reserved_at INT, available_at INT NOT NULL, created_at INT NOT NULL", "uuid VARCHAR(255) NOT NULL UNIQUE, failed_at TIMESTAMP"
	if s.old() {
		times += ", reserved SMALLINT NOT NULL"
	} else if s.framework != laravel {
		times, failed = "reserve_time INT, available_time INT NOT NULL, create_time INT NOT NULL", "fail_time TIMESTAMP"
	}
	s.exec(`CREATE TABLE @jobs (id ` + id + `, queue VARCHAR(255) NOT NULL, payload TEXT NOT NULL, attempts ` + tiny + ` NOT NULL, ` + times + `)`)
	if !s.old() { // the table of think-queue 1 and 2 has none
		s.exec(`CREATE INDEX @by_queue ON @jobs (queue)`)
	}
	s.exec(`CREATE TABLE @failed_jobs (id ` + id + `, connection TEXT, queue TEXT, payload TEXT, exception TEXT, ` + failed + `)`)
	s.exec(`CREATE TABLE @job_batches (id VARCHAR(255) PRIMARY KEY, name TEXT, total_jobs INT, pending_jobs INT, failed_jobs INT,
		failed_job_ids TEXT, options TEXT, cancelled_at INT, created_at INT, finished_at INT)`)
}

func hostAndPort(u *address.URL) (host string, port int) {
	if u != nil {
		var number string
		host, number, _ = net.SplitHostPort(u.Host)
		port, _ = strconv.Atoi(number)
	}
	return host, port
}

func read(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	must(s, errors.Join(os.MkdirAll(filepath.Dir(s.path(name)), 0o777), os.WriteFile(s.path(name+".new"), []byte(text), 0o666), os.Rename(s.path(name+".new"), s.path(name))))
}

// set changes one of the application's settings.
func (s *site) set(name string, value any) {
	s.settings[name] = value
	text, err := json.Marshal(s.settings)
	must(s, err)
	s.write("settings.json", string(text))
}

func (s *site) queue() string { return s.settings["queue"].(string) }

// exec runs a statement in which @ stands for the tables' prefix.
func (s *site) exec(statement string) {
	s.Helper()
	_, err := s.db.Exec(strings.ReplaceAll(statement, "@", s.prefix))
	must(s, err)
}

func (s *site) column(query string) (values []string) {
	s.Helper()
	rows, err := s.db.Query(strings.ReplaceAll(query, "@", s.prefix))
	must(s, err)
	for rows.Next() {
		values = append(values, "")
		must(s, rows.Scan(&values[len(values)-1]))
	}
	must(s, rows.Err())
	return values
}

// start starts the application's console.
func (s *site) start(args ...string) *testenv.Process {
	cmd := exec.Command("php", append([]string{s.script}, args...)...)
	cmd.Dir = s.dir
	return testenv.Start(s, cmd)
}

func (s *site) finish(p *testenv.Process) string {
	s.Helper()
	if status := p.Wait(); status != 0 {
		s.Fatalf("exit status %d:\n%s", status, p.Output)
	}
	return p.Output.String()
}

func (s *site) console(args ...string) string { s.Helper(); return s.finish(s.start(args...)) }

func literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}

// push pushes a job for each piece of PHP, in which $job is the job.
func (s *site) push(codes ...string) {
	s.Helper()
	var calls []string
	for _, code := range codes {
		calls = append(calls, "push("+literal(code)+")")
	}
	s.console("run", strings.Join(calls, ";"))
}

// stock starts the framework's own worker.
func (s *site) stock(args ...string) {
	if s.old() {
		args = append(args, "--daemon")
	}
	s.start(append([]string{"queue:work", "--sleep=1"}, args...)...)
}

func (s *site) errand(args ...string) *testenv.Process {
	return testenv.Spawn(s, s.dir, "errand", args...)
}

func (s *site) ours(args ...string) *testenv.Process {
	return s.errand(append([]string{"php"}, args...)...)
}

// drain runs our worker until no job is ready.
func (s *site) drain(args ...string) string {
	s.Helper()
	return s.finish(s.ours(append(args, "--stop-when-empty")...))
}

func (s *site) notes() []string { return testenv.Lines(s.path("notes")) }

func (s *site) await(note string) {
	s.Helper()
	defer func() {
		if s.Failed() {
			s.Log("notes:", s.notes())
		}
	}()
	testenv.Eventually(s, "a job notes "+note, func() bool { return slices.Contains(s.notes(), note) })
}

func (s *site) noted(want ...string) {
	s.Helper()
	testenv.Equal(s, "notes", s.notes(), append([]string{}, want...))
}

// size counts the jobs in the queue, whatever their state.
func (s *site) size() (n int) {
	if s.redis == nil {
		return len(s.column(`SELECT id FROM @jobs`))
	}
	p := s.redis.TxPipeline()
	for _, key := range []string{s.prefix + "queues:%s", "queues:%s", "{queues:%s}"} {
		key = fmt.Sprintf(key, s.queue())
		p.LLen(s.Context(), key)
		p.ZCard(s.Context(), key+":delayed")
		p.ZCard(s.Context(), key+":reserved")
	}
	counts, err := p.Exec(s.Context())
	must(s, err)
	for _, count := range counts {
		n += int(count.(*redis.IntCmd).Val())
	}
	return n
}

func (s *site) awaitEmpty() {
	s.Helper()
	testenv.Eventually(s, "the queue is empty", func() bool { return s.size() == 0 })
}

// jobs is what "errand jobs list" shows.
func (s *site) jobs(args ...string) (jobs []errand.Job) {
	s.Helper()
	for line := range strings.Lines(s.finish(s.errand(append([]string{"jobs", "list", "--json"}, args...)...))) {
		var j errand.Job
		if err := json.Unmarshal([]byte(line), &j); err != nil {
			s.Fatal(line)
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// failures checks the errors of the failed jobs, wherever those are kept.
func (s *site) failures(want ...string) {
	s.Helper()
	jobs := s.jobs("--state", "failed")
	for _, text := range want {
		i := slices.IndexFunc(jobs, func(j errand.Job) bool { return strings.Contains(j.LastError(), text) })
		if i < 0 {
			s.Fatalf("no failed job is left with %q: %+v", text, jobs)
		}
		jobs = slices.Delete(jobs, i, i+1)
	}
	if len(jobs) > 0 {
		s.Fatalf("more jobs have failed: %+v", jobs)
	}
}

func has(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}
