package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand"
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
					paths, err = logPaths(status, args[0])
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

func logPaths(status errand.Status, name string) (paths []string, err error) {
	if len(status.Programs) == 0 {
		return nil, errors.New(`no "errand up" with programs is running on this store, and only that knows where their logs are`)
	}
	here, _ := os.Hostname()
	var known []string
	err = errand.ErrUnknownName
	for _, p := range status.Programs {
		known = append(known, p.Program)
		switch {
		case name != p.Program && name != p.Name && name != p.Group:
		case p.Host != here:
			err = fmt.Errorf("it runs on %s; its logs are there", p.Host)
		default:
			err = errors.New("it has written no log file")
			paths = append(paths, p.Stdout, p.Stderr)
		}
	}
	paths = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || !info.Mode().IsRegular()
	})
	if len(paths) == 0 {
		return nil, fmt.Errorf("%q: %w; the programs are: %s", name, err, strings.Join(slices.Compact(known), ", "))
	}
	return paths, nil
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
		if err := seekLastLines(file, lines); err != nil {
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

// seekLastLines looks at no more than the last megabyte.
func seekLastLines(file *os.File, lines int) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	end := make([]byte, min(size, 1<<20))
	n, _ := file.ReadAt(end, size-int64(len(end))) // it may have been emptied since
	start := n
	for ; lines > 0 && start > 0; lines-- {
		start = bytes.LastIndexByte(end[:start-1], '\n') + 1
	}
	_, err = file.Seek(size-int64(len(end)-start), io.SeekStart)
	return err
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
