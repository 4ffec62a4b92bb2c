package errand_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/schedule"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store"
	"github.com/errand/errand/store/memory"
)

func TestFiveWorkersMakeOneJobATick(t *testing.T) {
	onEveryStore(t, func(t *testing.T, c *testenv.Client) {
		var ticks recorder[int]
		for range 5 {
			c.Start(numbers.Cron("@every 50ms", nil, 1, errand.OnOverlap(errand.OverlapAllow), errand.CatchUp(errand.MaxCatchUp)),
				numbers.Handle(func(ctx context.Context, _ int) error {
					due := errand.JobFrom(ctx).Due
					if early := time.Until(due); early > 0 {
						t.Errorf("a tick ran %s early", early)
					}
					return ticks.handle(ctx, int(due.UnixMilli()/50))
				}))
		}
		testenv.Eventually(t, "20 ticks in a row have run", func() bool {
			got := slices.Sorted(slices.Values(ticks.list()))
			if len(slices.Compact(slices.Clone(got))) != len(got) {
				t.Fatalf("a tick ran twice: %v", got)
			}
			return len(got) >= 20 && slices.Equal(got[:20], span(got[0], got[0]+20))
		})
	})
}

// moveNextTick does to a schedule what time would.
func moveNextTick(t *testing.T, st store.Store, name string, by time.Duration) {
	records, err := st.Records(t.Context(), schedule.Prefix+name)
	must(t, err)
	state := schedule.Read(records[0])
	state.Next += store.Time(by.Milliseconds())
	_, err = st.Apply(t.Context(), []store.Change{{Writes: []store.Write{state.Write(records[0])}}})
	must(t, err)
}

func TestMissedTicksGiveOneCatchUpByDefault(t *testing.T) {
	testenv.OnEveryStore(t, func(t *testing.T, st store.Store) {
		c := testenv.NewClient(t, st)
		allow := errand.OnOverlap(errand.OverlapAllow)
		for name, test := range map[string]struct {
			options []errand.CronOption
			jobs    int
		}{"default": {nil, 1}, "none": {[]errand.CronOption{errand.CatchUp(0)}, 0}, "three": {[]errand.CronOption{errand.CatchUp(3), allow}, 3}} {
			// The ticks lie half a day from now, so none comes during the test.
			spec := fmt.Sprintf("0 %d * * *", (time.Now().UTC().Hour()+12)%24)
			cron := errand.NewTask[int](name).Cron(spec, time.UTC, 1, test.options...)
			c.Drain(cron)
			moveNextTick(t, st, name, -100*24*time.Hour)
			c.Drain(cron)
			c.Drain(cron)
			testenv.Equal(t, "jobs with catch-up "+name, len(c.List(errand.Filter{Task: name})), test.jobs)
		}
	})
}

func TestOverlap(t *testing.T) {
	for choice, want := range map[errand.Overlap][]int{errand.OverlapWait: {60, 210, 240}, errand.OverlapSkip: {60, 240}, errand.OverlapAllow: {60, 120, 180, 240}} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			var starts recorder[int]
			var runs atomic.Int64
			testenv.NewClient(t, memory.New()).Start(numbers.Cron("* * * * *", nil, 1, errand.OnOverlap(choice)), numbers.Handle(func(ctx context.Context, _ int) error {
				if _ = starts.handle(ctx, int(time.Since(began).Seconds())); runs.Add(1) == 1 {
					time.Sleep(150 * time.Second)
				}
				return nil
			}))
			time.Sleep(250 * time.Second)
			testenv.Equal(t, "starts with "+string(choice), starts.list(), want)
		})
	}
}

func TestChangedOrRemovedScheduleStopsFiringInItsOldForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := testenv.NewClient(t, memory.New())
		var ran recorder[int]
		c.Start(numbers.Handle(ran.handle))
		stopOld := c.Start(numbers.Cron("* * * * *", nil, 1))
		time.Sleep(150 * time.Second)
		stopNew := c.Start(numbers.Cron("*/2 * * * *", nil, 2))
		time.Sleep(4 * time.Minute)
		testenv.Equal(t, "runs while both forms are live", ran.list(), []int{1, 1, 2, 2})
		stopOld()
		stopNew()
		time.Sleep(time.Hour)
		testenv.Equal(t, "runs once it is removed", len(ran.list()), 4)
		status, err := c.Status(t.Context())
		must(t, err)
		testenv.Equal(t, "status", []any{status.Schedules[0].Schedule, status.Schedules[0].Workers}, []any{"*/2 * * * *", 0})
	})
}

func TestBadScheduleOrLoopIsRefused(t *testing.T) {
	round := func(context.Context) error { return nil }
	for want, options := range map[string][]errand.RunOption{
		`schedule "61 * * * *"`:        {numbers.Cron("61 * * * *", nil, 1)},
		"two schedules have this name": {numbers.Cron("@daily", nil, 1), numbers.Cron("@hourly", nil, 1)},
		"catch-up is -1":               {numbers.Cron("@daily", nil, 1, errand.CatchUp(-1))},
		`overlap "queue"`:              {numbers.Cron("@daily", nil, 1, errand.OnOverlap("queue"))},
		"the interval 0s":              {errand.Loop("l", 0, round)},
		"two loops have this name":     {errand.Loop("l", time.Second, round), errand.Loop("l", time.Second, round)},
		"the batch size is 0":          {numbers.HandleBatch(0, 0, func(context.Context, []*errand.Item[int]) error { return nil })},
		"the listener name is empty":   {errand.NewEvent[int]("e").Listen("", succeed)},
	} {
		refused(t, errand.CheckRun(options...), want)
	}
}

func TestOlderFormReturnsWhenTheNewerWorkerIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := testenv.NewClient(t, memory.New())
		var ran recorder[int]
		c.Start(numbers.Cron("* * * * *", nil, 1), numbers.Handle(ran.handle))
		time.Sleep(time.Second)
		c.Drain(numbers.Cron("@daily", nil, 2))
		time.Sleep(2 * time.Minute)
		testenv.Equal(t, "runs", ran.list(), []int{1, 1})
	})
}
