package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/stores"
	"github.com/errand/errand/store"
)

// ifMissing is what a command does about a store that is not there.
type ifMissing bool

const (
	create ifMissing = true
	refuse ifMissing = false
)

func (a *app) address() (address string, err error) {
	if address = cmp.Or(a.storeFlag, os.Getenv("ERRAND_STORE")); address == "" {
		address, err = config.Store(config.FileName)
	}
	return cmp.Or(address, "errand.db"), err
}

// withClient opens the store for the time of use.
func (a *app) withClient(ctx context.Context, missing ifMissing, use func(*errand.Client) error) error {
	address, err := a.address()
	if err != nil {
		return err
	}
	st, err := stores.Open(ctx, address, store.MustExist())
	if errors.Is(err, store.ErrNoStore) {
		if missing == refuse {
			return fmt.Errorf("%w; name the right one with --store, or push a job to create it", err)
		}
		if st, err = stores.Open(ctx, address); err == nil {
			note("created a new store at %s", address)
		}
	}
	if err != nil {
		return err
	}
	err = use(errand.New(st, errand.Logger(slog.New(slog.NewTextHandler(os.Stderr, nil)))))
	return errors.Join(err, st.Close())
}
