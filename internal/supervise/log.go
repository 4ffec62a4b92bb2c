package supervise

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"
)

// logs has one writer for each path, however many processes share it.
type logs struct {
	log   *slog.Logger
	mu    sync.Mutex
	files map[string]*logFile
}

func (l *logs) open(spec Log) io.WriteCloser {
	l.mu.Lock()
	f := l.files[spec.Path]
	if f == nil {
		f = &logFile{log: l.log}
		l.files[spec.Path] = f
	}
	l.mu.Unlock() // so that a log which is stalled holds up no other
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Log, f.users = spec, f.users+1
	f.report(f.ready())
	return f
}

// logFile rotates as supervisord does, to NAME.1 and so on. It drops what it cannot write, so that a
// full disk never blocks a program.
type logFile struct {
	log *slog.Logger

	mu sync.Mutex
	Log
	users    int
	file     *os.File
	size     int64
	regular  bool
	checked  time.Time
	reported time.Time
}

var ownStreams = map[string]*os.File{"/dev/stdout": os.Stdout, "/dev/fd/1": os.Stdout, "/dev/stderr": os.Stderr, "/dev/fd/2": os.Stderr}

// ready opens the file, again if something like logrotate has moved or emptied it.
func (f *logFile) ready() (err error) {
	if f.Path == "" || f.file != nil && time.Since(f.checked) < time.Second {
		return nil
	}
	if own := ownStreams[f.Path]; own != nil {
		f.file = own
		return nil
	}
	f.shut()
	if f.file, err = os.OpenFile(f.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err != nil {
		return err
	}
	info, err := f.file.Stat()
	if err == nil {
		f.size, f.regular, f.checked = info.Size(), info.Mode().IsRegular(), time.Now()
	}
	return err
}

func (f *logFile) shut() {
	if f.file != nil && ownStreams[f.Path] == nil {
		f.file.Close()
	}
	f.file = nil
}

func (f *logFile) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.ready()
	if f.file != nil {
		var n int
		n, err = f.file.Write(p)
		f.size += int64(n)
	}
	if f.report(err); f.regular && f.MaxBytes > 0 && f.size >= f.MaxBytes {
		f.rotate()
	}
	return len(p), nil
}

func (f *logFile) rotate() {
	f.shut()
	for n := f.Backups; n > 1; n-- {
		_ = os.Rename(fmt.Sprint(f.Path, ".", n-1), fmt.Sprint(f.Path, ".", n)) // there may not be so many yet
	}
	if f.Backups > 0 {
		f.report(os.Rename(f.Path, f.Path+".1"))
	} else {
		f.report(os.Truncate(f.Path, 0))
	}
	f.report(f.ready())
}

func (f *logFile) report(err error) {
	if err != nil && time.Since(f.reported) > time.Minute {
		f.log.Error("a program's output is being dropped", "error", err)
		f.reported = time.Now()
	}
}

func (f *logFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.users--; f.users == 0 {
		f.shut()
	}
	return nil
}
