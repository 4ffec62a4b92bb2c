package process

import (
	"bytes"
	"io"
)

const tailSize = 4 << 10

// tail keeps the end of what is written to it, and passes everything on.
type tail struct {
	copy io.Writer
	end  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	if t.copy != nil {
		_, _ = t.copy.Write(p) // a broken log must not fail the job
	}
	t.end = append(t.end, p[max(len(p)-tailSize, 0):]...)
	t.end = t.end[max(len(t.end)-tailSize, 0):]
	return len(p), nil
}

func (t *tail) String() string { return string(bytes.TrimSpace(t.end)) }
