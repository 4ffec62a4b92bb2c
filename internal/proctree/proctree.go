// Package proctree starts a process so that it can be ended along with everything it has started,
// also when this process is killed.
package proctree

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"time"
)

// Run starts cmd and waits for it. When ctx ends, it asks the whole tree to stop. Once that has
// happened or cmd has ended, whatever is left of the tree has patience to end, and is then killed.
func Run(ctx context.Context, cmd *exec.Cmd, patience time.Duration) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	cmd.WaitDelay = patience // for descendants that keep the pipes open
	tree, err := Start(cmd)
	if err != nil {
		return err
	}
	defer tree.Close()
	ended := make(chan struct{})
	stopWatching := context.AfterFunc(ctx, func() {
		defer close(ended)
		tree.Terminate()
		tree.End(patience)
	})
	err = cmd.Wait()
	switch {
	case !stopWatching():
		<-ended
		// A script that tidies up on SIGTERM often exits with 0, and has not done its work.
		return cmp.Or(err, context.Cause(ctx))
	case errors.Is(err, exec.ErrWaitDelay):
		return nil
	}
	tree.End(patience)
	return err
}

// End waits until the tree has no process left, and kills it if that takes longer than patience.
func (t *Tree) End(patience time.Duration) {
	for began := time.Now(); t.alive(); time.Sleep(min(time.Millisecond+time.Since(began)/10, 100*time.Millisecond)) {
		if time.Since(began) >= patience {
			t.Kill()
			return
		}
	}
}
