package supervise

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/errand/errand/internal/proctree"
)

// child is one run of a process.
type child struct {
	cmd     *exec.Cmd
	tree    *proctree.Tree
	exited  chan struct{}
	output  proctree.Tail
	pipes   []*os.File // this side's ends; the first is its input, which stays open and silent
	copying sync.WaitGroup
}

func startChild(spec Spec, logs *logs) (*child, error) {
	c := &child{cmd: &exec.Cmd{Path: spec.Path, Args: spec.Args, Dir: spec.Dir, Env: append(os.Environ(), spec.Env...)}, exited: make(chan struct{})}
	var theirs []*os.File
	defer func() {
		for _, end := range theirs {
			end.Close()
		}
	}()
	input, silent, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	theirs, c.pipes, c.cmd.Stdin = append(theirs, input), append(c.pipes, silent), input
	for i, log := range []Log{spec.Stdout, spec.Stderr} {
		if i == 1 && spec.MergeStderr {
			break
		}
		ours, end, pipeErr := os.Pipe()
		if err = cmp.Or(err, pipeErr); err == nil {
			theirs, c.pipes = append(theirs, end), append(c.pipes, ours)
			c.cmd.Stdout, c.cmd.Stderr = cmp.Or[io.Writer](c.cmd.Stdout, end), end
			to := logs.open(log)
			c.copying.Go(func() { c.copy(to, ours) })
		}
	}
	if err == nil {
		c.tree, err = startAs(c.cmd, spec)
	}
	if err != nil {
		c.closePipes()
		return nil, err
	}
	go func() {
		_ = c.cmd.Wait() // ProcessState tells
		close(c.exited)
	}()
	return c, nil
}

const largeBuffer = 256 << 10

// copy starts with a small buffer, since most programs say little, and a hundred of them add up.
func (c *child) copy(to io.WriteCloser, from *os.File) {
	defer func() { _ = to.Close() }()
	for buffer := make([]byte, 512); ; {
		n, err := from.Read(buffer)
		if n > 0 {
			_, _ = io.MultiWriter(to, &c.output).Write(buffer[:n]) // neither ever fails
		}
		if err != nil {
			return
		}
		if n == len(buffer) && n < largeBuffer {
			if buffer = make([]byte, 8*n); len(buffer) == largeBuffer {
				widen(from, largeBuffer)
			}
		}
	}
}

// stop asks the process to end, and then its descendants, one of which may be running the job.
// It kills them all after the spec's wait, or when hurry ends.
func (c *child) stop(hurry context.Context, spec Spec) {
	patience, cancel := context.WithTimeout(hurry, spec.StopWait)
	defer cancel()
	c.tree.Signal(spec.StopSignal, spec.StopAsGroup)
	defer context.AfterFunc(patience, c.tree.Kill)()
	if <-c.exited; !spec.StopAsGroup {
		c.tree.Terminate()
	}
	c.finish(spec.StopWait)
}

// finish ends what the process has left behind, and waits for the last of its output.
func (c *child) finish(patience time.Duration) {
	c.tree.End(patience)
	c.tree.Close()
	// A process that has left the tree may hold the pipes open for ever.
	giveUp := time.AfterFunc(200*time.Millisecond, c.closePipes)
	c.copying.Wait()
	giveUp.Stop()
	c.closePipes()
}

func (c *child) closePipes() {
	for _, pipe := range c.pipes {
		pipe.Close()
	}
}

func (c *child) exitError() error { return errors.New(c.cmd.ProcessState.String()) }
