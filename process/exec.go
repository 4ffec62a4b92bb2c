// Package process runs jobs as other programs.
package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/proctree"
)

// Exit statuses with a meaning, as in sysexits.h. 0 finishes the job, and any other is a failed try.
const (
	ExitPermanent = 65 // the job fails for good
	ExitSnooze    = 75 // the job runs again later, at the cost of no try
)

// Exec runs a shell command for each job.
//
// The command reads the payload on its standard input, and finds ERRAND_JOB_ID, ERRAND_TASK,
// ERRAND_QUEUE, ERRAND_ATTEMPT, ERRAND_SNOOZES, ERRAND_KEY, ERRAND_TENANT and ERRAND_GROUP in its
// environment. Job data never enters the command's text.
//
// When the job's context ends, the command and all that it started get SIGTERM, and SIGKILL a
// second later. What it leaves running when it exits gets that second too. Nothing outlives the worker.
type Exec struct {
	Command string
	Dir     string        // the working folder; by default the worker's
	Snooze  time.Duration // the wait after ExitSnooze; by default 2 s
	// Stdout and Stderr get the command's output, and must be safe for concurrent use. nil discards it.
	Stdout, Stderr io.Writer
}

// Handle runs the command for one job. Pass it to [errand.HandleAny].
func (e Exec) Handle(ctx context.Context, job *errand.Job) error {
	cmd := proctree.Shell(e.Command)
	cmd.Dir = e.Dir
	cmd.Env = append(cmd.Environ(),
		"ERRAND_JOB_ID="+job.ID, "ERRAND_TASK="+job.Task, "ERRAND_QUEUE="+job.Queue,
		"ERRAND_ATTEMPT="+strconv.Itoa(job.Attempt), "ERRAND_SNOOZES="+strconv.Itoa(job.Snoozes),
		"ERRAND_KEY="+job.Key, "ERRAND_TENANT="+job.Tenant, "ERRAND_GROUP="+job.Group)
	stderr := &tail{copy: e.Stderr}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(job.Payload), e.Stdout, stderr
	err := proctree.Run(ctx, cmd, time.Second)
	if err == nil {
		return nil
	}
	if text := stderr.String(); text != "" {
		err = fmt.Errorf("%w: %s", err, text)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		switch exit.ExitCode() {
		case ExitPermanent:
			return errand.Permanent(err)
		case ExitSnooze:
			return errand.Snooze(cmp.Or(e.Snooze, 2*time.Second))
		}
	}
	return err
}
