package supervise

import (
	"os/exec"
	"syscall"

	"github.com/errand/errand/internal/proctree"
)

// Signals are those that can stop a program, by name. All but KILL arrive as Ctrl+Break.
var Signals = map[string]syscall.Signal{
	"TERM": syscall.SIGTERM, "HUP": syscall.SIGTERM, "INT": syscall.SIGTERM, "QUIT": syscall.SIGTERM, "KILL": syscall.SIGKILL,
	"USR1": syscall.SIGTERM, "USR2": syscall.SIGTERM, "WINCH": syscall.SIGTERM,
}

func startAs(cmd *exec.Cmd, _ Spec) (*proctree.Tree, error) { return proctree.Start(cmd) }
