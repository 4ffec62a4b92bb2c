package testenv

import (
	"fmt"
	"syscall"
	"testing"
)

// SmallDisk returns a folder on a new file system of the given size.
func SmallDisk(t testing.TB, bytes int) string {
	t.Helper()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", bytes)); err != nil {
		Missing(t, "mounting a small disk needs root: %v", err)
	}
	t.Cleanup(func() { Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}
