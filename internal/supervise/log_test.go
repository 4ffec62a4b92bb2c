package supervise

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/errand/errand/internal/testenv"
)

func TestSharedLogRotatesAndKeepsItsBackups(t *testing.T) {
	spec := Log{Path: filepath.Join(t.TempDir(), "out"), MaxBytes: 4, Backups: 2}
	all := logs{log: slog.Default(), files: map[string]*logFile{}}
	first, second := all.open(spec), all.open(spec)
	for n := range 9 {
		_, err := fmt.Fprintln([]io.Writer{first, second}[n%2], n)
		testenv.Must(t, err)
	}
	testenv.Must(t, first.Close())
	testenv.Must(t, second.Close())
	files, err := os.ReadDir(filepath.Dir(spec.Path))
	testenv.Must(t, err)
	got := map[string][]string{}
	for _, file := range files {
		got[file.Name()] = testenv.Lines(filepath.Join(filepath.Dir(spec.Path), file.Name()))
	}
	testenv.Equal(t, "files", got, map[string][]string{"out": {"8"}, "out.1": {"6", "7"}, "out.2": {"4", "5"}})
}

func TestBackoffDoublesUpToThirtySeconds(t *testing.T) {
	for failures, seconds := range map[int]float64{1: 1, 2: 2, 5: 16, 6: 30, 64: 30, 1 << 30: 30} {
		testenv.Equal(t, fmt.Sprint("the wait after ", failures), backoff(failures).Seconds(), seconds)
	}
}
