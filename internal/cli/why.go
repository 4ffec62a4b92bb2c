package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/parse"
)

func (a *app) why() *cobra.Command {
	return &cobra.Command{
		Use: "why ID", Short: "Say why a job is not running", Example: "  errand why 01JQ8ZK3V5W7X9Y2B4C6D8E0FG", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withClient(cmd.Context(), refuse, func(c *errand.Client) error {
				reasons, err := c.Why(cmd.Context(), args[0])
				for _, reason := range reasons {
					fmt.Println(plain(reason.String()))
				}
				return err
			})
		},
	}
}

func (a *app) hold() *cobra.Command {
	var tenant string
	cmd := &cobra.Command{
		Use:     "hold LIMIT DURATION",
		Short:   "Keep the jobs under a limit from starting for a time",
		Long:    "Keep the jobs under a shared limit, or under a task's own limits, from starting for a time, as after HTTP 429.",
		Example: "  errand hold openai 30s; exit 75",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := parse.Duration(args[1])
			if err = cmp.Or(err, refuseEmpty(cmd, "tenant")); err != nil {
				return usageError{err}
			}
			return a.withClient(cmd.Context(), refuse, func(c *errand.Client) error { return c.HoldLimit(cmd.Context(), args[0], tenant, d) })
		},
	}
	cmd.Flags().StringVar(&tenant, "tenant", "", "hold only the part of the tenant with this `name`")
	return cmd
}
