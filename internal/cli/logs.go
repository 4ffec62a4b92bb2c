package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/logtail"
	"github.com/errand/errand/internal/wake"
)

func (a *app) logs() *cobra.Command {
	var follow bool
	var lines uint
	cmd := &cobra.Command{
		Use:     "logs NAME",
		Short:   "Print the end of the logs of a program, process or group on this machine",
		Example: "  errand logs think-queue -f",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var paths []string
			err := a.withClient(cmd.Context(), refuse, func(c *errand.Client) error {
				status, err := c.Status(cmd.Context())
				if err == nil {
					paths, err = logtail.Paths(status, args[0])
				}
				return err
			})
			if err != nil {
				return err
			}
			return printLogs(cmd.Context(), paths, int(lines), follow)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing what is added")
	cmd.Flags().UintVarP(&lines, "lines", "n", 50, "the `number` of lines to start with, of each log")
	return cmd
}

// followed is a log, and how far it has been printed.
type followed struct {
	path string
	file *os.File
}

func printLogs(ctx context.Context, paths []string, lines int, follow bool) error {
	logs, out := make([]followed, len(paths)), logOutput()
	defer func() {
		for _, log := range logs {
			log.file.Close()
		}
	}()
	for i, path := range paths {
		file, err := os.Open(path)
		if logs[i] = (followed{path, file}); err != nil {
			return err
		}
		if err := logtail.SeekLastLines(file, lines); err != nil {
			return err
		}
	}
	for live := true; live; live = follow && wake.Sleep(ctx, 100*time.Millisecond) {
		for i := range logs {
			if err := logs[i].print(out); err != nil {
				return err
			}
		}
	}
	return nil
}

// print prints what is new, and moves on to the new file after a rotation.
func (f *followed) print(out io.Writer) error {
	now, statErr := os.Stat(f.path)
	if _, err := io.Copy(out, f.file); err != nil || statErr != nil {
		return err
	}
	open, _ := f.file.Stat()
	latest, _ := os.Stat(f.path)
	if at, _ := f.file.Seek(0, io.SeekCurrent); os.SameFile(now, open) && (!os.SameFile(latest, open) || at <= latest.Size()) {
		return nil
	}
	next, err := os.Open(f.path)
	if err == nil {
		f.file.Close()
		f.file = next
	}
	return err
}

// logOutput keeps a program's output from acting on a terminal.
func logOutput() io.Writer {
	if isTerminal(os.Stdout) {
		return plainWriter{}
	}
	return os.Stdout
}

type plainWriter struct{}

func (plainWriter) Write(p []byte) (int, error) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(string(p)), "\n")
	for i := range lines {
		lines[i] = plain(lines[i])
	}
	_, err := fmt.Print(strings.Join(lines, "\n"))
	return len(p), err
}
