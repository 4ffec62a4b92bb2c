//go:build unix

package proctree

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Shell returns the command that has the system's shell run line.
//
// The shell tells the guard of itself before it runs anything, since this process could be killed
// before Start has done so.
func Shell(line string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", `echo + $$ >&3; exec 3>&-; `+line)
	cmd.ExtraFiles = []*os.File{guard()}
	return cmd
}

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

// Signal sends a signal to the root, or to every process of the tree.
func (t *Tree) Signal(signal syscall.Signal, all bool) {
	_ = syscall.Kill(map[bool]int{false: t.group, true: -t.group}[all], signal)
}

// Kill ends every process of the tree.
func (t *Tree) Kill() { _ = syscall.Kill(-t.group, syscall.SIGKILL) }

func (t *Tree) alive() bool { return syscall.Kill(-t.group, 0) == nil }

// Close kills what is left of the tree, and forgets it.
func (t *Tree) Close() {
	t.Kill()
	t.Release()
}

// Release forgets the tree, and lets it live on.
func (t *Tree) Release() { _, _ = fmt.Fprintln(guard(), "-", t.group) }

//go:embed guard.sh
var guardScript string

// guard returns the input of one small shell that lives as long as this process, and cleans up after it.
// Without it a killed worker's commands would go on, beside their jobs' next runs.
func guard() *os.File {
	guarding.Lock()
	defer guarding.Unlock()
	if guarding.input != nil {
		if _, err := guarding.input.WriteString("\n"); err == nil {
			return guarding.input
		}
		_ = guarding.cmd.Wait() // somebody has killed it
		guarding.input = nil
	}
	output, input, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer output.Close()
	cmd := exec.Command("/bin/sh", "-c", guardScript, "errand-guard")
	cmd.Dir, cmd.Stdin, cmd.SysProcAttr = "/", output, &syscall.SysProcAttr{Setpgid: true}
	if cmd.Start() != nil {
		input.Close()
		return nil // such as in an image without a shell, where the container's end cleans up
	}
	guarding.cmd, guarding.input = cmd, input
	return input
}

var guarding struct {
	sync.Mutex
	cmd   *exec.Cmd
	input *os.File
}
