//go:build unix

package proctree

import (
	_ "embed"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// Shell returns the command that has the system's shell run line.
func Shell(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", line) }

// Tree is a process and its descendants: a process group.
type Tree struct{ group int }

// Start starts cmd as the root of a tree. The caller waits for cmd, and then closes the tree.
func Start(cmd *exec.Cmd) (*Tree, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	guard := guard()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintln(guard, "+", cmd.Process.Pid)
	return &Tree{cmd.Process.Pid}, nil
}

// Terminate asks every process of the tree to stop.
func (t *Tree) Terminate() { _ = syscall.Kill(-t.group, syscall.SIGTERM) }

// Kill ends every process of the tree.
func (t *Tree) Kill() { _ = syscall.Kill(-t.group, syscall.SIGKILL) }

// Close kills what is left of the tree, and forgets it.
func (t *Tree) Close() {
	t.Kill()
	_, _ = fmt.Fprintln(guard(), "-", t.group)
}

//go:embed guard.sh
var guardScript string

// guard is the input of one small shell that lives as long as this process, and cleans up after it.
// Without it a killed worker's commands would go on, beside their jobs' next runs.
var guard = sync.OnceValue(func() io.Writer {
	cmd := exec.Command("/bin/sh", "-c", guardScript, "errand-guard")
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return io.Discard // an image without a shell, where the container's end cleans up
	}
	return input
})
