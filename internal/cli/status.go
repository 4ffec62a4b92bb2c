package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand"
)

func (a *app) status() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the programs, workers, loops, schedules, listeners and limits of every machine",
		Example: "  errand status",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withClient(cmd.Context(), refuse, func(c *errand.Client) error {
				status, err := c.Status(cmd.Context())
				if err != nil {
					return err
				} else if asJSON {
					return jsonLines(os.Stdout).Encode(status)
				}
				return printStatus(status)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printStatus(s errand.Status) error {
	if len(s.Workers)+len(s.Programs) == 0 {
		fmt.Print("no worker is live\n\n")
	}
	for _, rows := range [][][]string{programRows(s), workerRows(s), loopRows(s), scheduleRows(s), listenerRows(s), limitRows(s)} {
		if len(rows) > 1 {
			if err := printTable(os.Stdout, rows); err != nil {
				return err
			}
			fmt.Println()
		}
	}
	for _, p := range s.Programs {
		if p.State == "failing" && p.Output != "" {
			fmt.Printf("the last output of %s:\n", plain(p.Name))
			for line := range strings.Lines(p.Output) {
				fmt.Println("   ", plain(strings.TrimRight(line, "\r\n")))
			}
		}
	}
	for _, refusal := range s.Refusals {
		note("a changed file was refused on %s", refusal)
	}
	if len(s.Paused) > 0 {
		fmt.Println("paused queues:", plain(strings.Join(s.Paused, ", ")))
	}
	if len(s.Stopped) > 0 {
		fmt.Println("stopped until started:", plain(strings.Join(s.Stopped, ", ")))
	}
	return nil
}

func place(host string, pid int) string { return fmt.Sprintf("%s:%d", host, pid) }

func timeOrNone(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return localTime(t)
}

func programRows(s errand.Status) [][]string {
	rows := [][]string{{"PROGRAM", "NAME", "STATE", "PROCESS", "SINCE", "STARTS", "LAST EXIT"}}
	for _, p := range s.Programs {
		process := p.Host
		if p.PID != 0 {
			process = place(p.Host, p.PID)
		}
		rows = append(rows, []string{p.Program, p.Name, p.State, process, timeOrNone(p.Since), strconv.Itoa(p.Starts), brief(p.Error, 60)})
	}
	return rows
}

func workerRows(s errand.Status) [][]string {
	rows := [][]string{{"WORKER", "STATE", "PROCESS", "STARTED", "SLOTS", "QUEUES", "TASKS"}}
	for _, w := range s.Workers {
		state, tasks := "running", strings.Join(w.Tasks, ",")
		if w.Stopped {
			state = "stopped"
		}
		if w.Ending {
			state = "finishing"
		}
		if len(w.Stuck) > 0 {
			state += fmt.Sprintf(", %d stuck", len(w.Stuck))
		}
		if w.AnyTask {
			tasks = "*"
		}
		rows = append(rows, []string{
			w.Name, state, place(w.Host, w.PID), localTime(w.Started), strconv.Itoa(w.Concurrency), brief(cmp.Or(strings.Join(w.Queues, ","), "*"), 30), brief(tasks, 50),
		})
	}
	return rows
}

func loopRows(s errand.Status) [][]string {
	rows := [][]string{{"LOOP", "STATE", "PROCESS", "EVERY", "NEXT", "ROUNDS", "ERROR"}}
	for _, l := range s.Loops {
		problem := brief(l.Error, 60)
		if l.Failures > 1 {
			problem = fmt.Sprintf("(%d times) %s", l.Failures, problem)
		}
		rows = append(rows, []string{l.Name, l.State, place(l.Host, l.PID), l.Every, timeOrNone(l.Next), strconv.FormatInt(l.Rounds, 10), problem})
	}
	return rows
}

func scheduleRows(s errand.Status) [][]string {
	rows := [][]string{{"SCHEDULE", "TASK", "WHEN", "ZONE", "NEXT", "LAST"}}
	for _, c := range s.Schedules {
		next := localTime(c.Next)
		if c.Workers == 0 {
			next = "no worker"
		}
		rows = append(rows, []string{c.Name, c.Task, c.Schedule, c.Zone, next, timeOrNone(c.Last)})
	}
	return rows
}

func listenerRows(s errand.Status) [][]string {
	rows := [][]string{{"LISTENER", "EVENT", "TASK", "QUEUE", "WORKER"}}
	for _, l := range s.Listeners {
		served := slices.ContainsFunc(s.Workers, func(w errand.Worker) bool { return w.Serves(l.Queue, l.Task) })
		rows = append(rows, []string{l.Listener, l.Event, l.Task, l.Queue, map[bool]string{true: "live", false: "none"}[served]})
	}
	return rows
}

func limitRows(s errand.Status) [][]string {
	rows := [][]string{{"LIMIT", "FOR", "MAX RUNNING", "RATE", "TASKS"}}
	for _, l := range s.Limits {
		rate := cmp.Or(l.Rate, "-")
		if l.Burst > 1 {
			rate += fmt.Sprint(", burst ", l.Burst)
		}
		running := map[bool]string{true: "-", false: strconv.Itoa(l.MaxRunning)}[l.MaxRunning == 0]
		rows = append(rows, []string{l.Name, map[bool]string{true: "each tenant", false: "all"}[l.PerTenant], running, rate, brief(strings.Join(l.Tasks, ","), 50)})
	}
	return rows
}
