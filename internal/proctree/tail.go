package proctree

import (
	"bytes"
	"io"
	"sync"
)

const tailSize = 4 << 10

// Tail keeps the end of a process's output, and passes all of it on to Copy, if that is set.
type Tail struct {
	Copy io.Writer

	mu  sync.Mutex
	end []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	if t.Copy != nil {
		_, _ = t.Copy.Write(p) // a broken log must not fail the process
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	more := p[max(len(p)-tailSize, 0):]
	t.end = append(t.end[:copy(t.end, t.end[max(len(t.end)+len(more)-tailSize, 0):])], more...)
	return len(p), nil
}

// Reset forgets what has been written.
func (t *Tail) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end = t.end[:0]
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(bytes.TrimSpace(t.end))
}
