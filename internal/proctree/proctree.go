// Package proctree starts a process so that it can be ended along with everything it has started,
// also when this process is killed.
package proctree

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

// Run starts cmd and waits for it. When ctx ends, it asks the whole tree to stop, and kills it
// after patience. Whatever is left of the tree when cmd has ended is killed too.
func Run(ctx context.Context, cmd *exec.Cmd, patience time.Duration) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	cmd.WaitDelay = patience // for descendants that keep the pipes open
	tree, err := Start(cmd)
	if err != nil {
		return err
	}
	exited, watched := make(chan struct{}), make(chan struct{})
	stopWatching := context.AfterFunc(ctx, func() {
		defer close(watched)
		tree.Terminate()
		select {
		case <-exited:
		case <-time.After(patience):
			tree.Kill()
		}
	})
	err = cmd.Wait()
	close(exited)
	interrupted := !stopWatching()
	if interrupted {
		<-watched
	}
	tree.Close()
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	if interrupted && err == nil {
		// A script that tidies up on SIGTERM often exits with 0, and has not done its work.
		return context.Cause(ctx)
	}
	return err
}
