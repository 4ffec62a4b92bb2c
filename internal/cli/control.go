package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand"
)

func (a *app) controlCommands() []*cobra.Command {
	return []*cobra.Command{
		a.onQueue("pause", "Keep all workers from starting the jobs of a queue", (*errand.Client).Pause),
		a.onQueue("resume", "Let workers start the jobs of a paused queue", (*errand.Client).Resume),
		a.reload(),
		a.onNames("stop", "Stop programs, or loops and workers between two rounds or jobs, until start", (*errand.Client).Stop),
		a.onNames("start", "Start programs, loops or workers that were stopped", (*errand.Client).Start),
		a.onNames("restart", "Restart programs, or loops and workers between two rounds or jobs", (*errand.Client).Restart),
	}
}

// command stores the command that send makes, and waits for it if asked to.
func (a *app) command(cmd *cobra.Command, send func(context.Context, *errand.Client, []string) (*errand.Command, error)) *cobra.Command {
	wait := cmd.Flags().Bool("wait", false, "return only when every worker has done it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withClient(cmd.Context(), refuse, func(c *errand.Client) error {
			command, err := send(cmd.Context(), c, args)
			if err != nil || !*wait {
				return err
			}
			return command.Wait(cmd.Context())
		})
	}
	return cmd
}

func (a *app) reload() *cobra.Command {
	return &cobra.Command{
		Use: "reload", Short: `Have every "errand up" apply what has changed in its file`, Example: "  errand reload", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withClient(cmd.Context(), refuse, func(c *errand.Client) error {
				command, err := c.Reload(cmd.Context())
				if err != nil {
					return err
				}
				return command.Wait(cmd.Context())
			})
		},
	}
}

func (a *app) onQueue(verb, short string, send func(*errand.Client, context.Context, string) (*errand.Command, error)) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " QUEUE", Short: short, Example: "  errand " + verb + " default --wait", Args: cobra.ExactArgs(1)}
	return a.command(cmd, func(ctx context.Context, c *errand.Client, args []string) (*errand.Command, error) {
		if queues, err := c.Stats(ctx); err == nil && !slices.ContainsFunc(queues, func(q errand.QueueStats) bool { return q.Name == args[0] }) {
			note("queue %q has never had a job", args[0])
		}
		return send(c, ctx, args[0])
	})
}

func (a *app) onNames(verb, short string, send func(*errand.Client, context.Context, ...string) (*errand.Command, error)) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: verb + " {NAME... | --all}", Short: short, Example: fmt.Sprintf("  errand %[1]s write-back --wait\n  errand %[1]s --all", verb),
		Args: func(_ *cobra.Command, names []string) error {
			if all == (len(names) > 0) {
				return errors.New(`give the names of programs, loops or workers, as "errand status" shows them, or --all`)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "all programs, loops and workers")
	return a.command(cmd, func(ctx context.Context, c *errand.Client, names []string) (*errand.Command, error) {
		if all {
			status, err := c.Status(ctx)
			if err != nil {
				return nil, err
			}
			names = status.Names()
			note("%s: %s", verb, cmp.Or(strings.Join(names, ", "), "nothing runs"))
		}
		return send(c, ctx, names...)
	})
}
