package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const roleVariable = "ERRAND_TEST_ROLE"

// ServeRoles is for TestMain. In a process that Spawn started, it plays the role and exits.
func ServeRoles(roles map[string]func(args []string) int) {
	if name := os.Getenv(roleVariable); name != "" {
		os.Exit(roles[name](os.Args[1:]))
	}
}

// Status turns a role's error into its exit status.
func Status(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// Process is a program that a test has started.
type Process struct {
	Output *Log
	cmd    *exec.Cmd
	exited chan struct{}
	t      testing.TB
}

// Spawn starts a copy of the test program in dir, to play a role.
func Spawn(t testing.TB, dir, role string, args ...string) *Process {
	t.Helper()
	program, err := os.Executable()
	Must(t, err)
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), roleVariable+"="+role)
	return Start(t, cmd)
}

// Program returns the path of a program that a test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%v", err)
	}
	return path
}

// Start starts cmd, and kills it when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{newLog(t, strings.Join(cmd.Args[1:], " ")), cmd, make(chan struct{}), t}
	p.cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = p.Output, p.Output, time.Second
	Must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Wait below gives the status
		close(p.exited)
	}()
	t.Cleanup(p.Kill)
	return p
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Runs reports whether the process has not exited.
func (p *Process) Runs() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	Must(p.t, p.cmd.Process.Signal(signal))
}

// Kill ends the process without warning, if it is still there.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// Wait returns the exit status, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	Receive(p.t, "the process to exit", p.exited)
	return p.cmd.ProcessState.ExitCode()
}

// Lines returns the whole lines of a file that processes append to, or none if it is not there.
func Lines(path string) []string {
	data, _ := os.ReadFile(path)
	lines := strings.Split(string(data), "\n")
	return lines[:len(lines)-1]
}
