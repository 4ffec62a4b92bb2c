package proctree

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Shell returns the command that has the system's shell run line.
func Shell(line string) *exec.Cmd {
	cmd := exec.Command(cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	// cmd.exe does not follow the quoting rules that package exec would apply.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: syscall.EscapeArg(cmd.Path) + ` /d /s /c "` + line + `"`}
	return cmd
}

// Tree is a process and its descendants: a job object, which Windows ends when its handle closes.
type Tree struct {
	job windows.Handle
	pid uint32
}

// Start starts cmd as the root of a tree. The caller waits for cmd, and then closes the tree.
func Start(cmd *exec.Cmd) (*Tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	t := &Tree{job: job}
	if err := t.start(cmd); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Tree) limit(flags uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return err
}

// Release forgets the tree, and lets it live on.
func (t *Tree) Release() {
	_ = t.limit(0) // if that fails, the tree ends
	t.Close()
}

func (t *Tree) start(cmd *exec.Cmd) error {
	err := t.limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
	if err != nil {
		return err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP
	if err := cmd.Start(); err != nil {
		return err
	}
	t.pid = uint32(cmd.Process.Pid)
	var assignErr error
	err = cmd.Process.WithHandle(func(process uintptr) {
		assignErr = windows.AssignProcessToJobObject(t.job, windows.Handle(process))
	})
	// Access is denied to a process that has already ended.
	if err = cmp.Or(err, assignErr); err != nil && !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return nil
}

// Terminate asks every process of the tree to stop.
func (t *Tree) Terminate() { _ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, t.pid) }

// Signal kills the tree, or asks it to stop. Windows has nothing in between.
func (t *Tree) Signal(signal syscall.Signal, _ bool) {
	if signal == syscall.SIGKILL {
		t.Kill()
	} else {
		t.Terminate()
	}
}

// BeInit has nothing to do on Windows.
func BeInit() error { return nil }

// Kill ends every process of the tree.
func (t *Tree) Kill() { _ = windows.TerminateJobObject(t.job, 1) }

func (t *Tree) alive() bool {
	var accounting struct {
		times                                 [4]int64
		pageFaults, total, active, terminated uint32
	}
	err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return err == nil && accounting.active > 0
}

// Close kills what is left of the tree, and forgets it.
func (t *Tree) Close() { _ = windows.CloseHandle(t.job) }
