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
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/store"
)

// ErrUnknownName is returned, wrapped, for a name that nothing has.
var ErrUnknownName = errors.New("no worker, loop or program has this name")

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
// A program's processes are restarted one after another. What is stopped stays stopped.
func (c *Client) Restart(ctx context.Context, names ...string) (*Command, error) {
	return c.command(ctx, names, true, func(d *control.Directive) { d.Restarts++ })
}

func (c *Client) command(ctx context.Context, names []string, restart bool, change func(*control.Directive)) (*Command, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	known, names := status.Names(), status.withoutGroups(names)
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

// withoutGroups replaces the name of a group, also written as "name:*", with those of its programs,
// and "group:program" with the program's.
func (s Status) withoutGroups(names []string) (plain []string) {
	for _, name := range names {
		before := len(plain)
		for _, p := range s.Programs {
			if p.Group == strings.TrimSuffix(name, ":*") || name == p.Group+":"+p.Program {
				plain = append(plain, p.Program)
			}
		}
		if len(plain) == before {
			plain = append(plain, name)
		}
	}
	return plain
}

// Reload has every "errand up" read its file again, and apply what has changed.
func (c *Client) Reload(ctx context.Context) (*Command, error) {
	members, err := c.members(ctx)
	if err == nil && !slices.ContainsFunc(members, Worker.supervises) {
		err = errors.New(`no "errand up" is running on this store`)
	}
	if err != nil {
		return nil, err
	}
	return c.direct(ctx, control.Reload, []string{""}, func(*control.Directive) {})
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
		workers, err := command.client.members(ctx)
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
			return command.failures(workers)
		case time.Since(obeyed) > returnTime:
			return fmt.Errorf("worker %q has ended, and nothing has started it again within %s", command.returning[missing], returnTime)
		}
		if !wake.Sleep(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// failures names the programs that did not start, and the files that "errand up" has refused.
func (command *Command) failures(members []Worker) (err error) {
	_, reload := command.generations[control.Reload]
	for _, m := range members {
		for _, p := range m.processes {
			if _, named := command.generations[control.NamePrefix+p.Program]; named && (p.State == "backoff" || p.State == "failing") {
				err = errors.Join(err, fmt.Errorf("%s did not start on %s, and will be tried again: %s", p.Name, m.Host, p.Error))
			}
		}
		if m.refusal != "" && reload {
			err = errors.Join(err, fmt.Errorf("%s goes on with its file as it was: %s", m.Host, m.refusal))
		}
	}
	return err
}

func (command *Command) awaits(w Worker) bool {
	for record, generation := range command.generations {
		name, named := strings.CutPrefix(record, control.NamePrefix)
		concerned := w.supervises() == (record == control.Reload)
		if named {
			concerned = name == w.Name || slices.Contains(w.Loops, name) || slices.ContainsFunc(w.processes, func(p job.Process) bool { return p.Program == name })
		}
		if concerned && w.obeyed[record] < generation {
			return true
		}
	}
	return false
}
