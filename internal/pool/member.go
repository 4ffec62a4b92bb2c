package pool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/errand/errand/internal/proctree"
)

// Member is one process of a pool.
type Member struct {
	cmd *exec.Cmd
	Manner
	tree     *proctree.Tree
	input    *os.File
	unread   int64 // what it had left of its input when it exited
	answers  chan Answer
	said     *proctree.Tail // the end of its other output, since the job began
	progress atomic.Pointer[func(string)]
	exited   chan struct{}

	answered     int
	nextWeighing time.Time
}

// Answer is what a process writes after its token.
type Answer struct {
	Status  int
	Message string
}

// Manner is how a process is ended.
type Manner struct {
	Patience time.Duration // for obeying SIGTERM; with none it is killed at once
	// Spare lets what the process has started live on, if it exits when it is asked to.
	Spare bool
}

// Start starts cmd. What the process writes, other than its answers, goes to cmd's Stdout and Stderr.
func Start(cmd *exec.Cmd, manner Manner) (m *Member, err error) {
	token := "errand-" + rand.Text()
	cmd.Env = append(cmd.Environ(), "ERRAND_REPLY="+token)
	m = &Member{cmd: cmd, Manner: manner, answers: make(chan Answer, 1), said: &proctree.Tail{}, exited: make(chan struct{})}
	replies := &replies{token: []byte(token), progress: &m.progress, answers: m.answers, stray: io.MultiWriter(m.said, &proctree.Tail{Copy: cmd.Stdout})}
	m.cmd.Stdout, m.cmd.Stderr, m.cmd.WaitDelay = replies, io.MultiWriter(m.said, &proctree.Tail{Copy: cmd.Stderr}), time.Second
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

// ErrGone says that the process never read the request, so that another can be asked.
var ErrGone = errors.New("the process has exited between two jobs")

// Ask sends a request and waits for the answer. After an error the process is gone.
func (m *Member) Ask(ctx context.Context, line []byte) (Answer, error) {
	m.said.Reset()
	select {
	case <-m.answers: // the process has answered its last job twice
	default:
	}
	stopWatching := context.AfterFunc(ctx, m.end)
	sent, _ := m.input.Write(line) // if that fails, the process has ended
	select {
	case a := <-m.answers:
		if stopWatching() {
			m.answered++
			return a, nil
		}
	case <-m.exited:
	}
	if stopWatching() && len(m.answers) > 0 { // it answered, and then exited
		return <-m.answers, nil
	}
	<-m.exited
	m.end()
	m.tree.Close()
	if m.answered > 0 && m.unread >= int64(sent) && ctx.Err() == nil {
		return Answer{}, ErrGone
	}
	return Answer{}, fmt.Errorf("the process ended without an answer (%s): %s", m.cmd.ProcessState, m.said)
}

// OnProgress sets what gets the text of each line "$ERRAND_REPLY progress TEXT".
func (m *Member) OnProgress(report func(text string)) { m.progress.Store(&report) }

// Answered is how many requests the process has answered.
func (m *Member) Answered() int { return m.answered }

// Outweighs reports whether the process and its descendants have more than so many resident bytes.
// It looks only now and then, so that it takes little of the time.
func (m *Member) Outweighs(bytes uint64) bool {
	began := time.Now()
	if began.Before(m.nextWeighing) {
		return false
	}
	memory := proctree.Memory(m.cmd.Process.Pid)
	m.nextWeighing = time.Now().Add(min(50*time.Since(began), time.Second))
	return memory > bytes
}

func (m *Member) end() {
	if m.Patience > 0 {
		m.tree.Terminate()
	}
	m.tree.End(m.Patience)
}

// Retire ends the process's input, which asks it to exit.
func (m *Member) Retire() {
	m.input.Close()
	select {
	case <-m.exited:
		if m.Spare {
			m.tree.Release()
			return
		}
	case <-time.After(5 * time.Second):
	}
	m.end()
	m.tree.Close()
	<-m.exited
}
