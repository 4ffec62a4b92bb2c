package php

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/phpqueue"
	"github.com/errand/errand/internal/pool"
	"github.com/errand/errand/process"
	"github.com/errand/errand/store"
)

//go:embed bridge/*.php
var bridge embed.FS

// Script returns the name of the console script of the application in dir: artisan or think.
func Script(dir string) (string, error) {
	if _, err := os.Stat(cmp.Or(dir, ".")); err != nil {
		return "", fmt.Errorf("the application's folder: %w", err)
	}
	for _, name := range []string{"artisan", "think"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return name, nil
		}
	}
	dir, _ = filepath.Abs(dir)
	return "", fmt.Errorf("%s holds no Laravel or ThinkPHP application: it has neither the file artisan nor think", dir)
}

// defaultName passes over the link that deployment tools point at the latest release.
func defaultName(dir string) string {
	dir, _ = filepath.Abs(dir)
	if filepath.Base(dir) == "current" {
		dir = filepath.Dir(dir)
	}
	return cmp.Or(strings.Trim(filepath.Base(dir), `/\`), "php")
}

// options is the first request to a process.
type options struct {
	Name         string   `json:"name"`
	Connection   string   `json:"connection"`
	Queues       []string `json:"queues"`
	Tries        *int     `json:"tries"`
	Backoff      string   `json:"backoff"`
	Timeout      *int64   `json:"timeout"`
	Memory       int      `json:"memory"`
	Force        bool     `json:"force"`
	KeepSwitched bool     `json:"keepSwitched"`
}

// hello is what the application says of itself in return.
type hello struct {
	Framework string            `json:"framework"`
	Settings  phpqueue.Settings `json:"settings"`
	Queues    []phpqueue.Queue  `json:"queues"`
	Scratch   string            `json:"scratch"` // a private folder that it writes to
	Offset    int               `json:"offset"`  // of its time zone, in seconds
	Timeout   int64             `json:"timeout"` // in seconds, for jobs that have none
	Alarm     bool              `json:"alarm"`   // a process can end itself at a timeout
}

func (h *hello) sameQueues(other *hello) bool {
	return reflect.DeepEqual(h.Settings, other.Settings) && slices.Equal(h.Queues, other.Queues)
}

func (w *Worker) options() []byte {
	o := options{w.Name, w.Connection, w.Queues, w.Tries, seconds(w.Backoff...), nil, cmp.Or(w.Memory, 128), w.Force, w.KeepSwitched}
	if w.Timeout != nil {
		o.Timeout = new(int64((*w.Timeout + time.Second - 1) / time.Second))
	}
	line, _ := json.Marshal(o) // these types always encode
	return append(line, '\n')
}

const bootTime = time.Minute

// boot starts a PHP process, and waits until the application is up in it.
func (w *Worker) boot(ctx context.Context) (*pool.Member, *hello, error) {
	scripts, err := os.MkdirTemp("", "errand-php-")
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = os.RemoveAll(scripts) }() // PHP has read them by then
	// PHP may run as another user.
	if err := errors.Join(os.Chmod(scripts, 0o755), os.CopyFS(scripts, bridge)); err != nil {
		return nil, nil, err
	}
	cmd, err := w.command(filepath.Join(scripts, "bridge", "start.php"))
	if err != nil {
		return nil, nil, err
	}
	m, err := pool.Start(cmd, pool.Manner{Spare: true})
	if err != nil {
		return nil, nil, fmt.Errorf("PHP cannot be started; install it, or name its program with --php: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, bootTime)
	defer cancel()
	answer, err := m.Ask(ctx, w.options())
	if err != nil {
		return nil, nil, bootError(ctx, err)
	}
	h := &hello{}
	switch {
	case answer.Status == process.ExitSnooze:
		err = fmt.Errorf("%w: %s", errAway, answer.Message)
	case answer.Status != 0:
		err = errors.New(answer.Message)
	case json.Unmarshal([]byte(answer.Message), h) != nil: // the text holds passwords
		err = errors.New("the application's queue settings cannot be read")
	default:
		return m, h, nil
	}
	m.Retire()
	return nil, nil, err
}

type awayError struct{}

func (awayError) Error() string { return "a server of the application is away" }
func (awayError) Unwrap() error { return store.ErrUnavailable }

var errAway awayError

func bootError(ctx context.Context, err error) error {
	switch text := err.Error(); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the application did not boot within %s: %w", bootTime, err)
	case strings.Contains(text, `"queue" namespace`) || strings.Contains(text, `"queue:listen" is not defined`):
		return fmt.Errorf("the application has no queue commands; ThinkPHP gets them from the package topthink/think-queue: %w", err)
	}
	return fmt.Errorf("the application failed to boot: %w", err)
}

func (w *Worker) command(start string) (*exec.Cmd, error) {
	script, err := Script(w.Dir)
	if err != nil {
		return nil, err
	}
	words := slices.Clone(w.PHP)
	if len(words) == 0 {
		words = []string{"php"}
	}
	// The value is read like one in php.ini, where only these quotes keep a Windows path as it is.
	words = append(words, "-d", "auto_prepend_file='"+start+"'", script, "queue:listen")
	if w.Environment != "" && script == "artisan" {
		words = append(words, "--env="+w.Environment)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.Dir, w.Stdout, w.Stderr
	cmd.Env = append(cmd.Environ(), w.Env...)
	return cmd, nil
}
