package commit_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/internal/commit"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store"
	"github.com/errand/errand/store/memory"
)

// slow is a store whose commits take a second each.
type slow struct {
	*memory.Store
	sizes []int
	err   error
}

func (s *slow) Apply(ctx context.Context, changes []store.Change) ([]store.Outcome, error) {
	s.sizes = append(s.sizes, len(changes))
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	if s.err != nil {
		return nil, s.err
	}
	return s.Store.Apply(ctx, changes)
}

// callers has one caller start, and then one for each of the timeouts. It returns the latter's errors.
func callers(t *testing.T, st *slow, timeouts ...time.Duration) []error {
	group, errs := commit.NewGroup(st), make([]error, len(timeouts))
	go func() { _, _ = group.Apply(t.Context(), store.Change{}) }()
	synctest.Wait()
	for i, timeout := range timeouts {
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			_, errs[i] = group.Apply(ctx, store.Change{Inserts: []store.Insert{{ID: fmt.Sprint(i), Lane: "a"}}})
		}()
	}
	time.Sleep(time.Minute)
	synctest.Wait()
	return errs
}

func TestCallersShareACommitAndMayLeaveIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := &slow{Store: memory.New()}
		errs := callers(t, st, time.Hour, time.Millisecond, 1500*time.Millisecond, time.Hour)
		testenv.Equal(t, "commits", st.sizes, []int{1, 3})
		testenv.Equal(t, "errors", fmt.Sprint(errs),
			"[<nil> context deadline exceeded context deadline exceeded while the write was under way, so it may have been stored <nil>]")
		found, err := st.Find(t.Context(), store.Lookup{IDs: []string{"1"}})
		testenv.Must(t, err)
		testenv.Equal(t, "jobs of the caller who left in time", len(found), 0)
	})
}

func TestOutageIsNotAskedAgainForEachCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := &slow{Store: memory.New(), err: store.ErrUnavailable}
		for _, err := range callers(t, st, time.Hour, time.Hour, time.Hour) {
			if !errors.Is(err, store.ErrUnavailable) {
				t.Error(err)
			}
		}
		testenv.Equal(t, "commits", st.sizes, []int{1, 3})
	})
}
