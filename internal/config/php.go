package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/errand/errand/internal/parse"
	"github.com/errand/errand/php"
)

// PHPSetting is both a flag of "errand php" and a key of [php.NAME].
type PHPSetting struct {
	Name, Usage string
	Switch      bool // as a flag it takes no value
	Set         func(text string) error
}

func setting[T any](name, usage string, into *T, read func(string) (T, error)) PHPSetting {
	_, isSwitch := any(into).(*bool)
	return PHPSetting{name, usage, isSwitch, func(text string) (err error) {
		if text != "" { // as the frameworks read --queue=
			*into, err = read(text)
		}
		return err
	}}
}

func pointing[T any](read func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := read(text)
		return &value, err
	}
}

func listOf[T any](read func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (list []T, err error) {
		for part := range strings.SplitSeq(text, ",") {
			value, partErr := read(part)
			list, err = append(list, value), cmp.Or(err, partErr)
		}
		return list, err
	}
}

func trimmed(text string) (string, error) { return strings.TrimSpace(text), nil }

// PHPSettings returns the settings that write to w.
func PHPSettings(w *php.Worker) []PHPSetting {
	megabytes := func(text string) (int, error) {
		n, err := between(0, 1<<24)(strings.TrimRight(text, "MmBb "))
		return cmp.Or(n, -1), err
	}
	moment := func(text string) (time.Duration, error) { // 0 must not mean the default
		d, err := parse.Seconds(text)
		return max(d, time.Nanosecond), err
	}
	return []PHPSetting{
		setting("queue", "the `queues` to serve, as a,b in strict order (default the connection's)", &w.Queues, listOf(trimmed)),
		setting("concurrency", "the `number` of jobs that run at once, each in its own process (default 1)", &w.Concurrency, between(1, php.MaxConcurrency)),
		setting("tries", "the `number` of attempts of a job that does not say, or 0 for no end (default the framework's)", &w.Tries, pointing(between(0, 1<<30))),
		setting("backoff", "the `seconds` before a job that threw is tried again, such as 10 or 1,60,3600", &w.Backoff, listOf(parse.Seconds)),
		setting("delay", "another name for backoff, in `seconds`", &w.Backoff, listOf(parse.Seconds)),
		setting("timeout", "the `seconds` that a job may take, or 0 for no limit (default 60 where queue:work enforces it)", &w.Timeout, pointing(parse.Seconds)),
		setting("memory", "replace a PHP process that has grown to these `megabytes`, or 0 for never (default 128)", &w.Memory, megabytes),
		setting("sleep", "the `seconds` between an idle process's looks for a restart or maintenance; no job waits for it (default 3)", &w.Sleep, moment),
		setting("rest", "the `seconds` to rest after each job", &w.Rest, parse.Seconds),
		setting("max-jobs", "stop after this `number` of jobs", &w.MaxJobs, between(0, 1<<30)),
		setting("max-time", "stop after these `seconds`", &w.MaxTime, parse.Seconds),
		setting("force", "work in maintenance mode too", &w.Force, readBool),
		setting("keep-switched", "keep a PHP process whose job has changed the default database", &w.KeepSwitched, readBool),
		setting("quiet", "print no line for each job", &w.Quiet, readBool),
		setting("env", "the `environment` that artisan runs in", &w.Environment, trimmed),
		setting("php", "the PHP `program`, with any arguments (default php)", &w.PHP, words),
		setting("lease", "the `seconds` after which a dead worker's jobs run again (default retry_after, within 5 and 90)", &w.Lease, parse.Seconds),
	}
}

// PHP is a [php.NAME] section.
type PHP struct {
	php.Worker
	Digest string // changes when the section does
}

func (r *reader) php(t *table) {
	w := php.Worker{
		Name: t.name(), Dir: t.text("dir"), Connection: t.text("connection"), Grace: max(r.grace, time.Nanosecond),
		Env: r.command.Env, Stdout: r.command.Stdout, Stderr: r.command.Stderr,
	}
	if !filepath.IsAbs(w.Dir) {
		w.Dir = filepath.Join(r.command.Dir, w.Dir)
	}
	if _, err := php.Script(w.Dir); err != nil {
		t.fail("dir", err)
	}
	digest := fmt.Sprint(w.Dir, w.Connection, w.Grace, w.Env)
	for _, s := range PHPSettings(&w) {
		key := strings.ReplaceAll(s.Name, "-", "_")
		text := t.text(key)
		t.fail(key, s.Set(text))
		digest += "\x00" + text
	}
	if !t.faulty {
		t.fail("", w.Check())
	}
	r.PHP = append(r.PHP, PHP{w, digest})
}
