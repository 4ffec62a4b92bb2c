package errand_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store"
)

func TestMain(m *testing.M) {
	testenv.ServeRoles(map[string]func([]string) int{"dying-callback": dyingCallback, "flow-worker": flowWorker})
	goleak.VerifyTestMain(testenv.Suite{M: m})
}

type counts = testenv.Counts

var (
	must    = testenv.Must
	numbers = errand.NewTask[int]("number")
)

// shortLease keeps tests about leases quick, and is long enough to be renewed on a busy machine.
const shortLease = 1500 * time.Millisecond

func onEveryStore(t *testing.T, test func(*testing.T, *testenv.Client)) {
	testenv.OnEveryStore(t, func(t *testing.T, st store.Store) { test(t, testenv.NewClient(t, st)) })
}

func push[T any](t *testing.T, to errand.Pusher, task *errand.Task[T], args T, options ...errand.PushOption) string {
	t.Helper()
	receipt, err := task.Push(t.Context(), to, args, options...)
	must(t, err)
	return receipt.ID
}

// pushRange pushes the numbers from first to before end.
func pushRange(t *testing.T, to errand.Pusher, first, end int, options ...errand.PushOption) {
	t.Helper()
	_, err := numbers.PushMany(t.Context(), to, span(first, end), options...)
	must(t, err)
}

func span(first, end int) (list []int) {
	for n := first; n < end; n++ {
		list = append(list, n)
	}
	return list
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from %.2000q", part, text)
		}
	}
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	contains(t, err.Error(), parts...)
}

// recorder is a handler that notes what it ran, in order.
type recorder[T any] struct {
	mu  sync.Mutex
	ran []T
}

func (r *recorder[T]) handle(_ context.Context, args T) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ran = append(r.ran, args)
	return nil
}

func (r *recorder[T]) list() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]T(nil), r.ran...)
}

func succeed(context.Context, int) error { return nil }

// tapped is a real store whose requests a test can see or disturb. A hook that is nil does nothing.
type tapped struct {
	store.Store
	apply func(send func() error, changes []store.Change) error
	claim func(jobs []store.Job) error
	scan  func(jobs []store.Job)
}

func (s tapped) Apply(ctx context.Context, changes []store.Change) (outcomes []store.Outcome, err error) {
	send := func() (err error) {
		outcomes, err = s.Store.Apply(ctx, changes)
		return err
	}
	if s.apply == nil {
		err = send()
	} else {
		err = s.apply(send, changes)
	}
	return outcomes, err
}

func (s tapped) Claim(ctx context.Context, claim store.Claim) ([]store.Job, error) {
	jobs, err := s.Store.Claim(ctx, claim)
	if err == nil && s.claim != nil {
		if err := s.claim(jobs); err != nil {
			return nil, err
		}
	}
	return jobs, err
}

func (s tapped) Scan(ctx context.Context, scan store.Scan) ([]store.Job, error) {
	jobs, err := s.Store.Scan(ctx, scan)
	if s.scan != nil {
		s.scan(jobs)
	}
	return jobs, err
}
