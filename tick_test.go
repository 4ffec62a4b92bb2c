package errand_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/memory"
)

func TestEveryTryOfATickHasTheTicksTime(t *testing.T) {
	dues := make(chan time.Time, 2)
	task := errand.NewTask[int]("report", errand.Backoff(30*time.Millisecond, time.Hour))
	testenv.NewClient(t, memory.New()).Start(task.Cron("@every 50ms", nil, 0), task.Handle(func(ctx context.Context, _ int) error {
		dues <- errand.JobFrom(ctx).Due
		return errors.New("again")
	}))
	first := testenv.Receive(t, "the first try", dues)
	testenv.Equal(t, "due time of the second try", testenv.Receive(t, "the second try", dues), first)
}
