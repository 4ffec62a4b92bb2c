package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/process"
	"github.com/errand/errand/store/memory"
)

const clean = `store = "errand.db"
[task.upload]  # 上传
exec = "echo ${ERRAND_KEY}"
tries = 2
backoff = ["1s", "1m"]
queue = "${CONFIG_TEST_QUEUE:-slow}"
on_failure = "alert"

[task.alert]
exec = "true"

[listener.study]
event = "article.saved"
task = "upload"

[cron.report]
schedule = "0 3 * * *"
zone = "Asia/Shanghai"
task = "alert"
payload = { kind = "daily" }

[loop.flush]
every = "2s"
exec = "true"

[expiry.orders]
redis = "redis://:s3cret@127.0.0.1:1/0"
match = "order:*"
task = "alert"
`

func readText(t *testing.T, text string) (*Config, error) {
	path := filepath.Join(t.TempDir(), FileName)
	testenv.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return Read(path, process.Exec{})
}

func TestFileReadsTheSameHoweverItWasTyped(t *testing.T) {
	for name, text := range map[string]string{
		"clean":        clean,
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"letter case":  strings.NewReplacer("[task.", "[Task.", "tries", "TRIES", "on_failure", "On-Failure", "Asia/Shanghai", "asia/shanghai", "2s", "2 S").Replace(clean),
		"quoted":       strings.Replace(clean, "tries = 2", `tries = "2"`, 1),
	} {
		config, err := readText(t, text)
		testenv.Must(t, err)
		c := testenv.NewClient(t, memory.New())
		options, release := config.Work()
		c.Drain(options...)
		release()
		status, err := c.Status(t.Context())
		testenv.Must(t, err)
		testenv.Equal(t, name, []any{config.Summary(), status.Listeners, status.Schedules[0].Zone, status.Schedules[0].Next.UTC().Hour()}, []any{
			"2 [task], 1 [listener], 1 [cron], 1 [loop], 1 [expiry]",
			[]errand.Subscription{{Event: "article.saved", Listener: "study", Task: "upload", Queue: "slow", Tries: 2}}, "Asia/Shanghai", 19,
		})
	}
}

func TestFaultIsNamedWithItsLineAndTheNearestName(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{"tries", "trys", `:4: task.upload.trys: there is no such key; the nearest is "tries"`},
		{"store", "stroe", `:1: stroe: there is no such key; the nearest is "store"`},
		{"[loop.", "[loops.", `:22: loops: there is no such key; the nearest is "loop"`},
		{"[loop.flush]", "[loop]", `:23: loop.every: it must be in a section with a name`},
		{"[loop.flush]", "[[loop]]", `:22: loop: write it as a section with a name`},
		{"tries = 2", "tries = 0", `:4: task.upload.tries: "0" is not a whole number from 1`},
		{"tries = 2", "tries = 2\nTries = 3", `it is also given as "tries"`},
		{`"2s"`, "2", `:23: loop.flush.every: duration "2" needs a unit`},
		{`"2s"`, `"0s"`, `:22: loop.flush: loop "flush": the interval 0s`},
		{`every = "2s"`, "", `:22: loop.flush: "every" is missing`},
		{`"2s"`, `"${CONFIG_TEST_QUEUE:-}"`, `:22: loop.flush: "every" is missing`},
		{"tries = 2", `batch_wait = "1s"`, `:4: task.upload.batch_wait: it means nothing without`},
		{"[loop.flush]", "[loop.a.b]", `needs quotes, like [loop."a.b"]`},
		{`"1m"`, `"-1m"`, `:5: task.upload.backoff: duration "-1m" is negative`},
		{"0 3 * * *", "0 25 * * *", `:17: cron.report.schedule: schedule "0 25 * * *"`},
		{"Shanghai", "Beijing", `:18: cron.report.zone: there is no time zone "Asia/Beijing"`},
		{`task = "upload"`, `task = "uplod"`, `:14: listener.study.task: there is no [task.uplod]; the nearest is "upload"`},
		{`on_failure = "alert"`, `on_failure = "upload"`, ":7: task.upload.on_failure: it leads back"},
		{":-slow", "", ":6: task.upload.queue: the environment variable CONFIG_TEST_QUEUE is not set"},
		{`{ kind = "daily" }`, `"daily"`, `:20: cron.report.payload: "daily" is not JSON`},
		{`match = "order:*"`, `match = "order:*"` + "\nwhen_unsure = \"hlod\"", `:29: expiry.orders.when_unsure: "hlod" is none of hold, run; the nearest is "hold"`},
		{"redis://", "http://", `:26: expiry.orders: expiry "orders": the URL starts with "http://"`},
		{`/0"`, "/0", ":27: this is not valid TOML"},
		{"上传", "\xc9\xcf", "save the file as UTF-8"},
		{`exec = "true"`, "exec = 'a'\npool = 'b'", `:9: task.alert: it needs exactly one of "exec", "pool" and "url"`},
		{`exec = "true"`, "url = 'http://me:s3cret@127.0.0.1:1'\nsecret = 's3cret'", ":10: task.alert.url: the secret is not 24 to 64 bytes"},
		{`exec = "true"`, "pool = 'b'\nmax_memory = 'lots'", `:11: task.alert.max_memory: size "lots" cannot be read`},
		{"[loop.flush]", "[program.a]\ncommand = 'go'\nnumproc = 2\n[loop.flush]", `:24: program.a.numproc: there is no such key; the nearest is "numprocs"`},
		{clean, "# nothing\n", "describes nothing to run"},
	} {
		_, err := readText(t, strings.Replace(clean, test.old, test.new, 1))
		if err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), FileName) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q in place of %.20q gives: %v\nwant %s", test.new, test.old, err, test.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add(`"" = 0`)
	f.Add("task = { a = { exec = 1, batch = [1] } }\ncron.\"\".payload = nan")
	f.Fuzz(func(t *testing.T, text string) {
		top, err := parseDocument(FileName, []byte(text))
		var config *Config
		if err == nil {
			config, err = read(top, process.Exec{})
		}
		if err != nil && (!strings.HasPrefix(err.Error(), FileName) || strings.HasPrefix(err.Error(), FileName+":0:")) {
			t.Fatalf("the error names no place: %v", err)
		}
		if err == nil && config.Work != nil {
			options, _ := config.Work()
			testenv.Must(t, errand.CheckRun(options...))
		}
	})
}

func TestFilesInTheDocsAreValid(t *testing.T) {
	t.Setenv("INVOICE_SECRET", "whsec_"+strings.Repeat("A", 32))
	for _, block := range testenv.DocBlocks(t, "../..", "toml") {
		app := t.TempDir()
		testenv.Must(t, os.WriteFile(filepath.Join(app, "artisan"), nil, 0o600))
		if _, err := readText(t, strings.ReplaceAll(block.Text, "/var/www/shop", filepath.ToSlash(app))); err != nil {
			t.Errorf("%s: %v", block.File, err)
		}
	}
}
