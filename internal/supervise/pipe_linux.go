package supervise

import (
	"os"

	"golang.org/x/sys/unix"
)

// widen lets a loud program write on while its log is being written. The system may refuse.
func widen(pipe *os.File, bytes int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, bytes) })
	}
}
