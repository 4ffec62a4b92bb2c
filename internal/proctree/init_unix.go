//go:build unix

package proctree

import (
	"os"
	"os/signal"
	"syscall"
)

// BeInit does nothing unless this is process 1, as in a container. Then it runs the program again as
// its child, passes signals on, reaps every orphan, and exits as the child does. Reaping in the same
// process would take exit statuses away from package exec.
func BeInit() error {
	if os.Getpid() != 1 {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// In a group of its own, a terminal's signals reach it only once.
	child, err := syscall.ForkExec(self, os.Args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}})
	if err != nil {
		return err
	}
	go func() {
		for s := range signals {
			_ = syscall.Kill(child, s.(syscall.Signal))
		}
	}()
	for {
		var status syscall.WaitStatus
		if pid, _ := syscall.Wait4(-1, &status, 0, nil); pid == child && status.Signaled() {
			os.Exit(128 + int(status.Signal()))
		} else if pid == child {
			os.Exit(status.ExitStatus())
		}
	}
}
