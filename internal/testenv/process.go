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

// Process is a copy of the test program that plays a role.
type Process struct {
	Output *Log
	cmd    *exec.Cmd
	exited chan struct{}
	t      testing.TB
}

// Spawn starts a process in dir, and kills it when the test ends.
func Spawn(t testing.TB, dir, role string, args ...string) *Process {
	t.Helper()
	program, err := os.Executable()
	Must(t, err)
	p := &Process{newLog(t, role+" "+strings.Join(args, " ")), exec.Command(program, args...), make(chan struct{}), t}
	p.cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = dir, p.Output, p.Output, time.Second
	Must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Wait below gives the status
		close(p.exited)
	}()
	t.Cleanup(p.Kill)
	return p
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
