//go:build unix

package supervise

import (
	"os/exec"
	"sync"
	"syscall"

	"github.com/errand/errand/internal/proctree"
)

// Signals are those that can stop a program, by name.
var Signals = map[string]syscall.Signal{
	"TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "KILL": syscall.SIGKILL,
	"USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "WINCH": syscall.SIGWINCH,
}

// A child can only inherit its umask, so this process takes it on for the moment of the start.
var umask sync.Mutex

func startAs(cmd *exec.Cmd, spec Spec) (*proctree.Tree, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if u := spec.User; u != nil && syscall.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups}
	}
	dieWithParent(cmd.SysProcAttr)
	umask.Lock()
	defer umask.Unlock()
	if spec.Umask >= 0 {
		defer syscall.Umask(syscall.Umask(spec.Umask))
	}
	return proctree.Start(cmd)
}
