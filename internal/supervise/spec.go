// Package supervise keeps programs running. It never gives up on one, and needs no store.
package supervise

import (
	"syscall"
	"time"
)

// Program is what a configuration says of one program.
type Program struct {
	Name      string
	Group     string
	Priority  int // lower ones start first and stop last
	Autostart bool
	// Overlap makes a restart start the new process without waiting for the old one to end.
	Overlap   bool
	Processes []Spec
}

// Restart says after which exits a process is started again.
type Restart string

// The choices, as supervisord names them.
const (
	Always     Restart = "true"
	Never      Restart = "false"
	Unexpected Restart = "unexpected"
)

// Spec is one process of a program.
type Spec struct {
	Name  string
	Path  string
	Args  []string // with the program's name first
	Dir   string
	Env   []string // on top of the supervisor's
	User  *User
	Umask int // negative to inherit it

	Restart      Restart
	ExitCodes    []int
	StartTime    time.Duration // how long it must stay up to count as started
	StartRetries int
	StopSignal   syscall.Signal
	StopWait     time.Duration
	StopAsGroup  bool
	MaxMemory    uint64
	MaxAge       time.Duration

	Stdout, Stderr Log
	MergeStderr    bool
}

// User is an account to run as.
type User struct {
	UID, GID uint32
	Groups   []uint32
}

// Log is where a stream goes. With no path, it is dropped.
type Log struct {
	Path     string
	MaxBytes int64 // 0 means that it is never rotated
	Backups  int
}
