//go:build unix

package testserver

import (
	"os"
	"os/exec"
	"syscall"
)

// account is how the PostgreSQL programs differ from the rest: they refuse to run as root, and their
// processes leave the process group.
type account struct{ postgres bool }

const nobody = 65534

func (s *Server) asPostgres() error {
	s.account.postgres = true
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(s.Dir, nobody, nobody)
}

func (a account) apply(cmd *exec.Cmd) {
	if a.postgres && os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
}

// quit sends PostgreSQL's signal for an abrupt end, after which it needs crash recovery.
func (a account) quit(p *os.Process) bool { return a.postgres && p.Signal(syscall.SIGQUIT) == nil }
