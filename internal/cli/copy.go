package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/errand/errand/internal/storecopy"
	"github.com/errand/errand/internal/stores"
)

func copyCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "copy FROM TO",
		Short: "Copy all jobs and records to another store",
		Long: `Copy all jobs and records to another store, and leave the first as it is. Stop the application
before, and start it on the new store afterwards. If the copy is interrupted, run it again.`,
		Example: "  errand copy errand.db mysql://shop@db/shop",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, fromErr := stores.Parse(args[0])
			to, toErr := stores.Parse(args[1])
			if err := errors.Join(fromErr, toErr); err != nil {
				return usageError{err}
			}
			done, err := copyStore(cmd.Context(), from, to)
			if err != nil {
				return err
			}
			if done.KeyHeld > 0 {
				note("left out %s whose key a job in the target has", count(done.KeyHeld, "job"))
			}
			if asJSON {
				return jsonLines(os.Stdout).Encode(done)
			}
			_, err = fmt.Println("copied", count(done.Jobs, "job"))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func copyStore(ctx context.Context, from, to *stores.Store) (c *storecopy.Copy, err error) {
	bar := newProgress("copying", 0)
	defer bar.end()
	c = &storecopy.Copy{Progress: func(done, total int) {
		bar.total = total
		bar.set(done)
	}}
	if c.From, err = open(ctx, from, refuse); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.From.Close()) }()
	if c.To, err = open(ctx, to, create); err != nil {
		return nil, err
	}
	return c, errors.Join(c.Run(ctx), c.To.Close())
}
