package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/jobfile"
	"github.com/errand/errand/internal/parse"
)

func (a *app) push() *cobra.Command {
	var fields jobfile.Fields
	var file string
	var tries int
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "push {TASK [JSON | -] | --file FILE}",
		Short: "Add jobs",
		Long: `Add a job and print its ID. The payload is JSON, read from standard input if it is "-".

With --file, add a job for each line of a JSON Lines file. A line has "task", "payload", and the
flags below as fields; flags given on the command line are the defaults. If any line is bad,
nothing is pushed.`,
		Example: `  errand push send-sms '{"order": 42}'
  errand push cancel-order '{"order": 42}' --in 30m --key order:42
  errand push --file jobs.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("tries") {
				fields.Tries = &tries
			}
			if err := refuseEmpty(cmd, "queue", "in", "at", "key", "file"); err != nil {
				return err
			}
			request, err := fields.Request(errand.Request{})
			switch {
			case err != nil:
				return usageError{err}
			case file == "":
				return a.pushOne(cmd.Context(), request, args, asJSON)
			case len(args) > 0 || fields.Key != "":
				return usagef("with --file, the tasks, payloads and keys come from the file")
			}
			return a.pushFile(cmd.Context(), file, request, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&fields.Queue, "queue", "", "the queue's `name` (default \"default\")")
	flags.StringVar(&fields.In, "in", "", "wait for this `duration`, such as 10s, 30m or 2d")
	flags.StringVar(&fields.At, "at", "", "wait until this `time`: RFC 3339, or \"2027-03-04 05:06\" in local time")
	flags.StringVar(&fields.Key, "key", "", "add nothing if a waiting or running job of the task has this `key`")
	flags.IntVar(&tries, "tries", 0, "how often the job may fail (default: the worker's setting, normally 10)")
	fields.Priority = flags.Int("priority", 0, "jobs with a higher number start first")
	flags.StringVar(&fields.Tenant, "tenant", "", "the `name` of whose job it is")
	flags.StringVar(&fields.Group, "group", "", "a `label` to find related jobs by")
	flags.StringVar(&file, "file", "", "push the jobs in this `file`, or in standard input if it is -")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

// refuseEmpty catches a shell variable that was not set, which would otherwise pass for no flag.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
}

func (a *app) pushOne(ctx context.Context, request errand.Request, args []string, asJSON bool) (err error) {
	switch {
	case len(args) == 0:
		return usagef("push needs a task's name, or --file")
	case len(args) > 2:
		return usagef("push takes a task and one payload, and got %d arguments; put the JSON in quotes", len(args))
	case len(args) == 2 && args[1] == "-":
		if request.Payload, err = readPayload(ctx); err != nil {
			return err
		}
	case len(args) == 2:
		request.Payload = []byte(args[1])
	}
	request.Task = args[0]
	if err := request.Validate(); err != nil {
		return usageError{err}
	}
	return a.withClient(ctx, create, func(c *errand.Client) error {
		receipts, err := c.Push(ctx, request)
		if err != nil {
			return err
		}
		if receipts[0].Duplicate {
			note("nothing was added: job %s already has the key %q", receipts[0].ID, request.Key)
		}
		destinations{destinationOf(request): true}.warnIfUnserved(ctx, c)
		if asJSON {
			return jsonLines(os.Stdout).Encode(receipts[0])
		}
		_, err = fmt.Println(receipts[0].ID)
		return err
	})
}

func readPayload(ctx context.Context) ([]byte, error) {
	payload, err := io.ReadAll(io.LimitReader(parse.Text(interruptible(ctx, os.Stdin)), errand.MaxPayload+1))
	if len(payload) > errand.MaxPayload {
		err = usagef("the payload on standard input is past the limit of 16 MiB; store the data elsewhere and pass its address")
	}
	return payload, err
}

// interruptible lets a signal end a read from a terminal or pipe.
func interruptible(ctx context.Context, source io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(errInterrupted) })
	go func() {
		_, err := io.Copy(w, source)
		w.CloseWithError(err)
	}()
	return r
}

type destination struct{ queue, task string }

func destinationOf(r errand.Request) destination {
	return destination{cmp.Or(r.Queue, errand.DefaultQueue), r.Task}
}

type destinations map[destination]bool

// warnIfUnserved is only a hint, so the push has succeeded whatever happens here.
func (d destinations) warnIfUnserved(ctx context.Context, c *errand.Client) {
	workers, err := c.Workers(ctx)
	if err != nil {
		return
	}
	for _, to := range slices.SortedFunc(maps.Keys(d), func(a, b destination) int {
		return cmp.Or(cmp.Compare(a.queue, b.queue), cmp.Compare(a.task, b.task))
	}) {
		if !slices.ContainsFunc(workers, func(w errand.Worker) bool { return w.Serves(to.queue, to.task) }) {
			note("no live worker takes task %q from queue %q; its jobs wait until one starts (errand work)", to.task, to.queue)
			return
		}
	}
}
