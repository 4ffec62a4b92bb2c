package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand"
	"github.com/errand/errand/php"
)

func (a *app) show() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "show ID...",
		Short:   "Show jobs in full, with their errors",
		Example: "  errand jobs show 01JQ8ZK3V5W7X9Y2B4C6D8E0FG",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			return a.withPHP(cmd.Context(), func(c *errand.Client, apps *php.Queues) (all error) {
				for _, id := range ids {
					find := c.Job
					if php.IsID(id) {
						find = apps.Job
					}
					j, err := find(cmd.Context(), id)
					if err == nil {
						err = printJob(os.Stdout, j, asJSON)
					}
					all = errors.Join(all, err)
				}
				return all
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON Lines")
	return cmd
}

func printJob(w io.Writer, j *errand.Job, asJSON bool) error {
	if asJSON {
		return jsonLines(w).Encode(j)
	}
	_, err := fmt.Fprintln(w, describe(j))
	return err
}

func describe(j *errand.Job) string {
	var out strings.Builder
	field := func(name, value string) {
		for line := range strings.Lines(strings.ReplaceAll(value, "\t", "    ")) {
			fmt.Fprintf(&out, "%-10s %s\n", name, plain(strings.TrimRight(line, "\r\n")))
			name = ""
		}
	}
	attempts := strconv.Itoa(j.Attempts)
	if j.Tries > 0 {
		attempts += " of " + strconv.Itoa(j.Tries)
	}
	due, special := map[errand.State]string{errand.Running: "lease ends", errand.Failed: "failed", errand.Done: "kept until"}[j.State]
	if !special {
		due = "due"
	}
	for _, f := range [][2]string{
		{"id", j.ID}, {"task", plain(j.Task)}, {"queue", plain(j.Queue)}, {"state", string(j.State)},
		{"priority", strconv.Itoa(j.Priority)}, {"key", plain(j.Key)}, {"tenant", plain(j.Tenant)}, {"partition", plain(j.Partition)}, {"group", plain(j.Group)},
		{"workflow", j.Workflow}, {"step", plain(j.Step)},
		{"attempts", attempts}, {"snoozes", strconv.Itoa(j.Snoozes)}, {"created", timeOrNone(j.Created())}, {due, timeOrNone(j.Due)},
		{"progress", j.Progress.String()}, {"payload", string(j.Payload)}, {"result", string(j.Result)},
	} {
		field(f[0], f[1])
	}
	for _, f := range j.Failures {
		field("error", fmt.Sprintf("attempt %d, %s\n%s", f.Attempt, localTime(f.At), f.Error))
	}
	return out.String()
}
