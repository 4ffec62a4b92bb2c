package process

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"

	"github.com/errand/errand/internal/proctree"
)

// member is one process of a pool.
type member struct {
	cmd     *exec.Cmd
	tree    *proctree.Tree
	input   *os.File
	unread  int64 // what it had left of its input when it exited
	answers chan answer
	said    *proctree.Tail // the end of its other output, since the job began
	exited  chan struct{}

	jobs         int
	nextWeighing time.Time
}

type answer struct {
	status  int
	message string
}

func startMember(e Exec) (m *member, err error) {
	token := "errand-" + rand.Text()
	m = &member{cmd: e.command("ERRAND_REPLY=" + token), answers: make(chan answer, 1), said: &proctree.Tail{}, exited: make(chan struct{})}
	replies := &replies{token: []byte(token), answers: m.answers, stray: io.MultiWriter(m.said, &proctree.Tail{Copy: e.Stdout})}
	m.cmd.Stdout, m.cmd.Stderr, m.cmd.WaitDelay = replies, io.MultiWriter(m.said, &proctree.Tail{Copy: e.Stderr}), time.Second
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	m.cmd.Stdin, m.input = theirs, ours
	if m.tree, err = proctree.Start(m.cmd); err != nil {
		theirs.Close()
		ours.Close()
		return nil, err
	}
	go func() {
		_ = m.cmd.Wait() // ProcessState tells
		replies.pass(len(replies.line))
		ours.Close()
		m.unread, _ = io.Copy(io.Discard, theirs)
		theirs.Close()
		close(m.exited)
	}()
	return m, nil
}

var errGone = errors.New("the process has exited between two jobs")

// ask sends a job and waits for the answer. After an error the process is gone.
func (m *member) ask(ctx context.Context, line []byte) (answer, error) {
	m.said.Reset()
	select {
	case <-m.answers: // the process has answered its last job twice
	default:
	}
	stopWatching := context.AfterFunc(ctx, func() { m.end(time.Second) })
	sent, _ := m.input.Write(line) // if that fails, the process has ended
	select {
	case a := <-m.answers:
		if stopWatching() {
			return a, nil
		}
	case <-m.exited:
	}
	if stopWatching() && len(m.answers) > 0 { // it answered, and then exited
		return <-m.answers, nil
	}
	<-m.exited
	m.end(time.Second)
	m.tree.Close()
	if m.jobs > 0 && m.unread >= int64(sent) && ctx.Err() == nil {
		return answer{}, errGone
	}
	return answer{}, fmt.Errorf("the process ended without an answer (%s): %s", m.cmd.ProcessState, m.said)
}

func (m *member) end(patience time.Duration) {
	m.tree.Terminate()
	m.tree.End(patience)
}

// retire ends the process's input, which asks it to exit.
func (m *member) retire() {
	m.input.Close()
	select {
	case <-m.exited:
	case <-time.After(5 * time.Second):
	}
	m.end(time.Second)
	m.tree.Close()
	<-m.exited
}

// replies picks the answers out of a process's standard output, wherever in a line they start.
type replies struct {
	token   []byte
	answers chan answer
	stray   io.Writer
	line    []byte
}

// maxLine bounds the memory for a line that never ends.
const maxLine = 64 << 10

var afterToken = regexp.MustCompile(`^ +(\d{1,3})(?:\s+(.*?))?\s*$`)

func (r *replies) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		r.line = append(r.line, part...)
		ended := part[len(part)-1] == '\n'
		if !ended && len(r.line) <= maxLine {
			break
		}
		start := bytes.LastIndex(r.line, r.token)
		switch {
		case ended:
			r.finish(start)
		case start < 0:
			r.pass(len(r.line) - len(r.token)) // the rest may be the start of one
		default:
			r.pass(start)
			r.line = r.line[:min(len(r.line), maxLine/2)] // a message that is too long is cut
		}
	}
	return len(p), nil
}

func (r *replies) finish(start int) {
	var parts [][]byte
	if start >= 0 {
		parts = afterToken.FindSubmatch(r.line[start+len(r.token):])
	}
	if parts == nil && start == 0 && r.line[len(r.token)] == ' ' {
		parts = [][]byte{nil, []byte("1"), fmt.Appendf(nil, "the answer %.80q does not start with a status such as 0", bytes.TrimSpace(r.line[len(r.token):]))}
	}
	if parts == nil {
		r.pass(len(r.line))
		return
	}
	status, _ := strconv.Atoi(string(parts[1]))
	a := answer{status, string(parts[2])}
	r.pass(start)
	r.line = r.line[:0]
	select {
	case r.answers <- a:
	default:
	}
}

// pass logs the first n bytes of the line, and drops them.
func (r *replies) pass(n int) {
	if n > 0 {
		_, _ = r.stray.Write(r.line[:n]) // it never fails
		r.line = r.line[:copy(r.line, r.line[n:])]
	}
}
