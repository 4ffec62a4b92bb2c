package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/parse"
	"github.com/errand/errand/php"
)

func (a *app) php() *cobra.Command {
	w := php.Worker{Stdout: commandOutput(), Stderr: os.Stderr, Hurry: a.hurry, Paused: &atomic.Bool{}}
	var defines []string
	grace := &parsed[time.Duration]{read: parse.Seconds}
	cmd := &cobra.Command{
		Use:   "php [APP_DIR] [CONNECTION]",
		Short: "Stand in for queue:work of ThinkPHP or Laravel",
		Long: `Run the jobs of a ThinkPHP or Laravel application, from its own tables or Redis keys, until SIGINT
or SIGTERM. It takes the flags of queue:work, and can run beside it. A whole queue:work command may
stand in place of APP_DIR.`,
		Example: `  errand php
  errand php /var/www/shop redis --queue high,default --concurrency 4
  errand php artisan queue:work --tries=3`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if w.Dir, w.Connection, err = phpArguments(args); err != nil {
				return err
			}
			if cmd.Flags().Changed("grace") {
				w.Grace = max(grace.value, time.Nanosecond)
			}
			if w.PHP == nil {
				w.PHP = []string{"php"}
			}
			for _, setting := range defines {
				w.PHP = append(w.PHP, "-d", setting)
			}
			if err := w.Check(); err != nil {
				return usageError{err}
			}
			return a.runPHP(cmd.Context(), w)
		},
	}
	flags := cmd.Flags()
	for _, s := range config.PHPSettings(&w) {
		short := map[string]string{"quiet": "q"}[s.Name]
		if s.Switch {
			flags.BoolFuncP(s.Name, short, s.Usage, s.Set)
		} else {
			flags.Func(s.Name, s.Usage, s.Set)
		}
	}
	flags.StringVar(&w.Name, "name", "", "the `name` by which stop, start and restart know this worker (default the folder's)")
	flags.BoolVar(&w.Once, "once", false, "run one job, and exit")
	flags.BoolVar(&w.StopWhenEmpty, "stop-when-empty", false, "exit once no job is ready")
	flags.Var(grace, "grace", "the `seconds` for which running jobs may go on after a signal (default until they finish, or a second signal)")
	flags.StringArrayVarP(&defines, "define", "d", nil, "a `setting` of php.ini, as for php -d")
	// These change nothing, and let a command line stay as it is.
	flags.Bool("daemon", false, "accepted, since that is the default")
	flags.CountP("verbose", "v", "")
	flags.BoolP("no-interaction", "n", false, "")
	flags.Bool("ansi", false, "")
	flags.Bool("no-ansi", false, "")
	for _, name := range []string{"verbose", "no-interaction", "ansi", "no-ansi"} {
		flags.Lookup(name).Hidden = true
	}
	return cmd
}

// phpArguments takes a folder, or a console script followed by queue:work, and then a connection.
func phpArguments(args []string) (dir, connection string, err error) {
	if slices.Contains(args, "queue:listen") {
		return "", "", usagef("errand php keeps its PHP processes, as queue:work does; write that in place of queue:listen, and run queue:restart when the code changes")
	}
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "queue:work" })
	if len(args) > 0 {
		_, notThere := php.Script(args[0])
		_, notHere := php.Script("")
		switch base := filepath.Base(args[0]); {
		case notThere == nil:
			dir, args = args[0], args[1:]
		case base == "artisan" || base == "think":
			dir, args = filepath.Dir(args[0]), args[1:]
		case notHere != nil || base != args[0] || len(args) > 1:
			return "", "", notThere
		}
	}
	if len(args) > 1 {
		return "", "", usagef("%q is one argument too many; give a folder and a connection", args[1])
	} else if len(args) == 1 {
		connection = args[0]
	}
	_, err = php.Script(dir)
	return dir, connection, err
}

func (a *app) runPHP(ctx context.Context, w php.Worker) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGQUIT)
	defer stop()
	defer onPause(w.Paused.Store)()
	if err := a.placeDefaultStore(w.Dir); err != nil {
		return err
	}
	w.Env, w.Log = a.commandEnv(), logger()
	st, err := a.open(ctx, await)
	if st == nil {
		return err
	}
	return errors.Join(w.Run(ctx, st), st.Close())
}

// placeDefaultStore puts errand.db with the application if the working folder is no place for it, as
// under a supervisor that sets none.
func (a *app) placeDefaultStore(appDir string) error {
	if address, err := a.address(); err != nil || address.String() != defaultStore {
		return err
	}
	here, _ := os.Getwd()
	appDir, _ = filepath.Abs(appDir)
	for _, dir := range []string{here, appDir, filepath.Join(appDir, laravelStorage)} {
		path := filepath.Join(dir, defaultStore)
		if exists(path) || filepath.Dir(dir) != dir && isWritable(dir) {
			if dir != here {
				a.storeFlag = path
			}
			return nil
		}
	}
	// ThinkPHP's own writable folder is no place for failed jobs, since "think clear" empties it.
	return fmt.Errorf("this user cannot make %s in %s; name a file in a folder that it can write with --store, or with store in %s there", defaultStore, appDir, config.FileName)
}

func isWritable(dir string) bool {
	probe, err := os.CreateTemp(dir, ".errand")
	return err == nil && errors.Join(probe.Close(), os.Remove(probe.Name())) == nil
}

// withPHP is withClient, with the queues of PHP applications too.
func (a *app) withPHP(ctx context.Context, use func(*errand.Client, *php.Queues) error) error {
	st, err := a.open(ctx, refuse)
	if err != nil {
		return err
	}
	queues, err := php.OpenQueues(ctx, st, func(cause error) { note("%s", cause) })
	if err == nil {
		err = errors.Join(use(errand.New(st), queues), queues.Close())
	}
	return errors.Join(err, st.Close())
}
