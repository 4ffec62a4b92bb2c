package memory_test

import (
	"testing"

	"github.com/errand/errand/store"
	"github.com/errand/errand/store/memory"
	"github.com/errand/errand/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return memory.New() })
}
