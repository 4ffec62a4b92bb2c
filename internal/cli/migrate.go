package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand/errand/store"
)

func (a *app) migrate() *cobra.Command {
	var onlyPrint bool
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or update the store's tables",
		Long: `Create or update the store's tables. Every push and worker does that by itself, unless the store's
URL has migrate=false; then run this with a user who may create tables.`,
		Example: `  errand migrate --store postgres://admin@db/shop
  errand migrate --store mysql://db/shop --print > errand.sql`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			address, err := a.address()
			if err != nil {
				return err
			}
			if onlyPrint {
				script, err := address.Schema()
				fmt.Print(script)
				return err
			}
			st, err := address.Open(cmd.Context(), func(o *store.Options) { o.NoMigrate = false })
			if err != nil {
				return err
			}
			fmt.Println("the schema of", plain(address.String()), "is current")
			return st.Close()
		},
	}
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "print the SQL, and do not connect")
	return cmd
}
