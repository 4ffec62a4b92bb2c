package supervise

import "syscall"

// dieWithParent covers the moment before the guard of package proctree knows of the process.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
