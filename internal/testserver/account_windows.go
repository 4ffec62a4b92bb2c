package testserver

import (
	"os"
	"os/exec"
)

type account struct{}

func (*Server) asPostgres() error     { return nil }
func (account) apply(*exec.Cmd)       {}
func (account) quit(*os.Process) bool { return false }
