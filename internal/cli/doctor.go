package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/errand/errand/internal/doctor"
	"github.com/errand/errand/store"
)

func (a *app) doctor() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the store, and say what to do about what is wrong",
		Long: `Check the connection, the server's version, the schema, how durable a push is, the eviction policy,
this machine's clock, and that ready jobs have a worker. It changes nothing. The exit status is 1 if
there is a problem, and 0 if there are only warnings.`,
		Example: "  errand doctor --store redis://127.0.0.1:6379/0",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			address, err := a.address()
			if err != nil {
				return err
			}
			findings := doctor.Examine(cmd.Context(), address)
			if asJSON {
				err = jsonLines(os.Stdout).Encode(map[string][]store.Finding{"findings": findings})
			} else {
				printFindings(findings)
			}
			if slices.ContainsFunc(findings, func(f store.Finding) bool { return f.Level == store.Problem }) {
				return errors.New("the store has a problem")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printFindings(findings []store.Finding) {
	for _, f := range findings {
		fmt.Printf("%-8s %-11s %s\n", f.Level, f.Topic, plain(f.Text))
		if f.Advice != "" {
			fmt.Printf("%20s -> %s\n", "", plain(f.Advice))
		}
	}
}
