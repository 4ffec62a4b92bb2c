package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/commit"
	"github.com/errand/errand/internal/control"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// ErrUnknownName is returned, wrapped, for a name that no worker or loop has.
var ErrUnknownName = errors.New("no worker or loop has this name")

// Command is a pause, resume, stop, start or restart that has been stored. Workers follow it within a
// second, or when their running jobs and rounds have ended.
type Command struct {
	client      *Client
	generations map[string]int64 // by record
	returning   []string         // the names of the workers that a restart ends
}

// Pause keeps every worker from starting jobs of a queue, until [Client.Resume]. Pushes go on.
func (c *Client) Pause(ctx context.Context, queue string) (*Command, error) {
	return c.pause(ctx, queue, true)
}

// Resume ends a pause.
func (c *Client) Resume(ctx context.Context, queue string) (*Command, error) {
	return c.pause(ctx, queue, false)
}

func (c *Client) pause(ctx context.Context, queue string, paused bool) (*Command, error) {
	if err := checkQueue(queue); err != nil {
		return nil, err
	}
	return c.direct(ctx, control.QueuePrefix, []string{queue}, func(d *control.Directive) { d.Stopped = paused })
}

// Stop keeps the loops with these names from starting rounds, and the workers from starting jobs,
// until [Client.Start], also through restarts. Their processes stay. [Status.Names] gives all names.
func (c *Client) Stop(ctx context.Context, names ...string) (*Command, error) {
	return c.command(ctx, names, false, func(d *control.Directive) { d.Stopped = true })
}

// Start ends a stop.
func (c *Client) Start(ctx context.Context, names ...string) (*Command, error) {
	return c.command(ctx, names, false, func(d *control.Directive) { d.Stopped = false })
}

// Restart makes each worker with one of these names that is running now finish its jobs and rounds,
// however long they take, and return [ErrRestart]. A loop begins again in place, with a round.
// What is stopped stays stopped.
func (c *Client) Restart(ctx context.Context, names ...string) (*Command, error) {
	return c.command(ctx, names, true, func(d *control.Directive) { d.Restarts++ })
}

func (c *Client) command(ctx context.Context, names []string, restart bool, change func(*control.Directive)) (*Command, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	known := status.Names()
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%.60q: %w; the known ones are: %s", name, ErrUnknownName, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	command, err := c.direct(ctx, control.NamePrefix, names, change)
	for _, w := range status.Workers {
		if err == nil && restart && slices.Contains(names, w.Name) {
			command.returning = append(command.returning, w.Name)
		}
	}
	return command, err
}

// direct changes the directives of all the names in one step.
func (c *Client) direct(ctx context.Context, prefix string, names []string, change func(*control.Directive)) (*Command, error) {
	for {
		directives, err := control.Read(ctx, c.store)
		if err != nil {
			return nil, err
		}
		command := &Command{client: c, generations: map[string]int64{}}
		var writes []store.Write
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			d := directives[prefix+name]
			change(&d)
			writes, command.generations[prefix+name] = append(writes, d.Write(prefix+name)), d.Generation+1
		}
		if outcome, err := commit.One(ctx, c.store, store.Change{Writes: writes}); err != nil {
			return nil, err
		} else if !outcome.Stale {
			return command, nil
		}
	}
}

// returnTime is how long a supervisor may take to start a worker again.
const returnTime = 30 * time.Second

// Wait returns when every live worker has carried out the command: after a pause or stop, none of
// the jobs or rounds concerned is running any more, and after a restart the workers are back.
func (command *Command) Wait(ctx context.Context) error {
	for obeyed := time.Now(); ; {
		workers, err := command.client.Workers(ctx)
		if err != nil {
			return err
		}
		missing := slices.IndexFunc(command.returning, func(name string) bool {
			return !slices.ContainsFunc(workers, func(w Worker) bool { return w.Name == name })
		})
		switch {
		case slices.ContainsFunc(workers, command.awaits):
			obeyed = time.Now()
		case missing < 0:
			return nil
		case time.Since(obeyed) > returnTime:
			return fmt.Errorf("worker %q has ended, and nothing has started it again within %s", command.returning[missing], returnTime)
		}
		if !wake.Sleep(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (command *Command) awaits(w Worker) bool {
	for record, generation := range command.generations {
		name, named := strings.CutPrefix(record, control.NamePrefix)
		if (!named || name == w.Name || slices.Contains(w.Loops, name)) && w.obeyed[record] < generation {
			return true
		}
	}
	return false
}
