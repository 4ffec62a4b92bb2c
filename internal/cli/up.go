package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/proctree"
	"github.com/errand/errand/internal/up"
	"github.com/errand/errand/process"
	"github.com/errand/errand/store"
)

func (a *app) up() *cobra.Command {
	var check, stopWhenEmpty bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run all that errand.toml or a supervisord file describes",
		Long: `Run the tasks, listeners, schedules, loops, expiry subscribers and programs of errand.toml, or the
programs of a supervisord file, until SIGINT or SIGTERM. Run it on as many machines as you like.
"errand reload" and SIGHUP apply what has changed in the file.`,
		Example: `  errand init && errand up
  errand up -c /etc/supervisor/supervisord.conf --check`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := proctree.BeInit(); err != nil {
				return err
			}
			file, err := a.readConfig()
			if _, missing := os.Stat(a.configPath); errors.Is(missing, fs.ErrNotExist) {
				return fmt.Errorf(`%w; "errand init" writes one`, err)
			} else if err != nil {
				return err
			}
			if len(file.Ignored) > 0 {
				note("these have no meaning here: %s", strings.Join(file.Ignored, ", "))
			}
			if _, err := a.address(); err != nil || check {
				if err == nil {
					fmt.Printf("%s is fine: %s\n", plain(a.configPath), file.Summary())
				}
				return err
			}
			hangup := make(chan os.Signal, 1)
			signal.Notify(hangup, syscall.SIGHUP)
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a reader of its output that ends must not end the programs
			note("running %s: %s", a.configPath, file.Summary())
			return (&up.Up{
				Path: a.configPath, Read: a.readConfig, Log: logger(), Hurry: a.hurry, Hangup: hangup, StopWhenEmpty: stopWhenEmpty,
				Open: func(ctx context.Context) (store.Store, error) { return a.open(ctx, await) },
			}).Run(cmd.Context(), file)
		},
	}
	cmd.Flags().StringVarP(&a.configPath, "config", "c", config.FileName, "the `file` to run")
	cmd.Flags().BoolVar(&check, "check", false, "only check the file")
	cmd.Flags().BoolVar(&stopWhenEmpty, "stop-when-empty", false, "run only the jobs and ticks that are due, and then exit")
	return cmd
}

func (a *app) readConfig() (*config.Config, error) {
	return config.Read(a.configPath, process.Exec{Dir: filepath.Dir(a.configPath), Env: a.commandEnv(), Stdout: commandOutput(), Stderr: os.Stderr})
}

//go:embed init.toml
var firstConfig []byte

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init",
		Short:   "Write a first errand.toml",
		Example: "  errand init",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			file, err := os.OpenFile(config.FileName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s is already there, and was left as it is", config.FileName)
			} else if err != nil {
				return err
			}
			_, err = file.Write(firstConfig)
			if err = errors.Join(err, file.Close()); err == nil {
				note(`wrote %s; try "errand push hello" and "errand up"`, config.FileName)
			}
			return err
		},
	}
}
