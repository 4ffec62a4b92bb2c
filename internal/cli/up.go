package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/process"
)

func (a *app) up() *cobra.Command {
	var check, stopWhenEmpty bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run all that errand.toml describes",
		Long: `Run the tasks, listeners, schedules, loops and expiry subscribers of errand.toml, until SIGINT or
SIGTERM. Run it on as many machines as you like. "errand restart" makes it read the file again.`,
		Example: `  errand init && errand up
  errand up -c /etc/shop/errand.toml --check`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := a.readConfig()
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf(`%w; "errand init" writes one`, err)
			} else if err != nil {
				return err
			}
			if _, err := a.address(); err != nil || check {
				if err == nil {
					fmt.Printf("%s is fine: %s\n", plain(a.configPath), file.Summary())
				}
				return err
			}
			more := []errand.RunOption{errand.Hurry(a.hurry)}
			if stopWhenEmpty {
				more = append(more, errand.StopWhenEmpty())
			}
			return a.withClient(cmd.Context(), await, func(c *errand.Client) error {
				for {
					note("running %s: %s", a.configPath, file.Summary())
					if err := c.Run(cmd.Context(), append(file.Options, more...)...); !errors.Is(err, errand.ErrRestart) {
						return err
					}
					if changed, err := a.readConfig(); err != nil {
						note("%s\nthe restart goes on with the file as it was", err)
					} else {
						file = changed
					}
				}
			})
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
