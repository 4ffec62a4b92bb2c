// Package doctor looks for what would make a store lose or delay work.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/stores"
	"github.com/errand/errand/store"
)

// Examine changes nothing in the store.
func Examine(ctx context.Context, address *stores.Store) []store.Finding {
	st, err := address.Open(ctx, store.ToInspect())
	if err != nil {
		return []store.Finding{unreachable(err)}
	}
	defer func() { _ = st.Close() }()
	findings := []store.Finding{{Topic: "connection", Level: store.Good, Text: address.String()}}
	own, err := st.(store.Inspector).Inspect(ctx)
	if err != nil {
		return append(findings, unreachable(err))
	}
	findings = append(findings, own...)
	if slices.ContainsFunc(own, func(f store.Finding) bool { return f.Topic == "schema" && f.Level != store.Good }) {
		return findings
	}
	more, err := examineWork(ctx, st)
	if err != nil {
		more = append(more, unreachable(err))
	}
	return append(findings, more...)
}

func unreachable(err error) store.Finding {
	f := store.Finding{Topic: "connection", Level: store.Problem, Text: err.Error(), Advice: "check the address, the password and the user's privileges"}
	switch {
	case errors.Is(err, store.ErrUnavailable):
		f.Advice = "check that the server runs, and the host and port"
	case errors.Is(err, store.ErrNoStore):
		f.Advice = `name the right store with --store, or create it with "errand migrate"`
	}
	return f
}

func examineWork(ctx context.Context, st store.Store) ([]store.Finding, error) {
	asked := time.Now()
	survey, err := st.Lanes(ctx, store.LaneQuery{States: []store.State{store.Waiting, store.Running}})
	if err != nil {
		return nil, err
	}
	findings := []store.Finding{clock(survey.Now.Std(), asked, time.Now())}
	workers, err := errand.New(st).Workers(ctx)
	if err != nil {
		return findings, err
	}
	return append(findings, coverage(survey, workers)...), nil
}

// clock compares the store's time with the span in which it was read.
func clock(theirs, asked, answered time.Time) store.Finding {
	off, way := max(asked.Sub(theirs), 0), "ahead of"
	if theirs.After(answered) {
		off, way = theirs.Sub(answered), "behind"
	}
	f := store.Finding{Topic: "clock", Level: store.Good, Text: fmt.Sprintf("this machine is %s %s the store", off.Truncate(time.Millisecond), way)}
	if off > time.Second {
		f.Level, f.Advice = store.Warning, "run NTP on both; delays and leases go by the store's clock, but times that your code works out do not"
	}
	return f
}

// coverage names each queue that has ready jobs which no live worker would take.
func coverage(survey store.Survey, workers []errand.Worker) (findings []store.Finding) {
	named := map[string]bool{}
	for _, stored := range survey.Lanes {
		lane := job.ParseLane(stored.Name)
		served := slices.ContainsFunc(workers, func(w errand.Worker) bool { return w.Serves(lane.Queue, lane.Task) })
		if stored.Head <= survey.Now && !served && !job.IsInternal(stored.Name) && !strings.HasSuffix(lane.Task, job.ExpirySuffix) && !named[lane.Queue] {
			named[lane.Queue] = true
			findings = append(findings, store.Finding{
				Topic: "workers", Level: store.Warning,
				Text:   fmt.Sprintf("queue %q has ready jobs of task %q, and no live worker for them", lane.Queue, lane.Task),
				Advice: fmt.Sprintf("start one, such as errand work --queue %q --exec COMMAND", lane.Queue),
			})
		}
	}
	if len(findings) > 0 {
		return findings
	}
	return []store.Finding{{Topic: "workers", Level: store.Good, Text: fmt.Sprintf("%d live, and no ready job lacks one", len(workers))}}
}
