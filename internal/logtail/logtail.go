// Package logtail finds the logs of programs, and their ends.
package logtail

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/errand/errand"
)

// Paths returns the logs on this machine of a program, process or group.
func Paths(status errand.Status, name string) (paths []string, err error) {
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

// SeekLastLines moves to the start of a file's last lines. It looks at no more than the last megabyte.
func SeekLastLines(file *os.File, lines int) error {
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
