package testenv

import (
	"path/filepath"
	"testing"

	"github.com/errand/errand/internal/stores"
	"github.com/errand/errand/store"
	"github.com/errand/errand/store/memory"
)

// engine gives each test an address of its own.
type engine struct {
	name    string
	address func(*testing.T) string
}

var engines = []engine{
	{"sqlite", func(t *testing.T) string { return filepath.Join(t.TempDir(), "errand.db") }},
}

// OnEveryAddress runs test in parallel on an empty store of each engine that processes can share.
func OnEveryAddress(t *testing.T, test func(t *testing.T, address string)) {
	t.Parallel()
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e.address(t))
		})
	}
}

// OnEveryStore is OnEveryAddress with the store opened, and with the memory store too.
func OnEveryStore(t *testing.T, test func(t *testing.T, st store.Store)) {
	OnEveryAddress(t, func(t *testing.T, address string) { test(t, Open(t, address)) })
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		test(t, memory.New())
	})
}

// Open opens a store until the test ends.
func Open(t testing.TB, address string) store.Store {
	t.Helper()
	st, err := stores.Open(t.Context(), address)
	Must(t, err)
	t.Cleanup(func() { Must(t, st.Close()) })
	return st
}
